#pragma once

namespace nodeslot {

// The name of a struct that the running Slurm lays out otherwise than this build's headers, or
// null. It sees a changed size and a moved number, but not two pointers that changed places.
const char* changed_struct() noexcept;

}  // namespace nodeslot
