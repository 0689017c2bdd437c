// The test sets it.
unsigned int plugin_version;
