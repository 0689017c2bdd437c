// fmt's compiled half. It is built here since libfmt's soname changes between distributions.
#include <fmt/format-inl.h>

// What fmt's headers expect its library to instantiate.
namespace fmt::detail {

template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
#if FMT_VERSION < 110100
template void vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
#endif
#if FMT_VERSION < 90000  // EPEL 9 has 8.1
template int snprintf_float(double, int, float_specs, buffer<char>&);
template int snprintf_float(long double, int, float_specs, buffer<char>&);
template int format_float(double, int, float_specs, buffer<char>&);
template int format_float(long double, int, float_specs, buffer<char>&);
#endif

}  // namespace fmt::detail
