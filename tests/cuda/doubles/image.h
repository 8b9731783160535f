// What stands in for a cubin or PTX: a magic string, then in hexadecimal a checksum, the architecture and a host
// library. The driver is not told an image's size, and this way it stops reading at the first byte that is out of
// place.
#ifndef TENUTO_TESTS_CUDA_DOUBLES_IMAGE_H
#define TENUTO_TESTS_CUDA_DOUBLES_IMAGE_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace doubles {

struct Image {
  static constexpr std::string_view kCubinMagic{"\177ELF\0", 5};  // a real cubin is no C string either
  static constexpr std::string_view kPtxMagic = "// PTX\n";
  static constexpr std::string_view kDigits = "0123456789abcdef";

  bool is_ptx;
  int architecture;
  std::string library;

  static bool starts_with(const char *data, std::string_view magic) {
    for (char byte : magic) {
      if (*data++ != byte) return false;
    }
    return true;
  }

  static std::string checksum(std::string_view bytes) {
    uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
    for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
    return {reinterpret_cast<const char *>(&hash), sizeof hash};
  }

  std::string encode() const {
    std::string body = static_cast<char>(architecture) + library, text(is_ptx ? kPtxMagic : kCubinMagic);
    for (unsigned char byte : checksum(body) + body) text += {kDigits[byte >> 4], kDigits[byte & 15]};
    return text + '\0';
  }

  static std::optional<Image> decode(const char *data) {
    bool is_ptx = starts_with(data, kPtxMagic);
    if (!is_ptx && !starts_with(data, kCubinMagic)) return std::nullopt;
    std::string bytes;
    for (data += (is_ptx ? kPtxMagic : kCubinMagic).size(); is_digit(data[0]) && is_digit(data[1]); data += 2) {
      bytes += static_cast<char>(value(data[0]) << 4 | value(data[1]));
    }
    if (*data || bytes.size() <= 8 || bytes.substr(0, 8) != checksum(bytes.substr(8))) return std::nullopt;
    return Image{is_ptx, static_cast<unsigned char>(bytes[8]), bytes.substr(9)};
  }

 private:
  static bool is_digit(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }
  static int value(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }
};

}  // namespace doubles

#endif
