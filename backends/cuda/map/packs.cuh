// How a thread reads and writes `width` elements of an operand that follow each other along a loop.

// tn_access of packs.h.
enum Access { ADJACENT, REPEATED, STRIDED, STAGED };

// The steps between STRIDED elements are in bytes.
template <typename Item, int width, Access access>
TN_SCALAR Pack<Item, width> load_pack(const char *address, Index step = 0) {
  if constexpr (access == ADJACENT || width == 1) return *(const Pack<Item, width> *)address;
  Pack<Item, width> pack;
  TN_UNROLL
  for (int lane = 0; lane < width; lane++) {
    pack.items[lane] = *(const Item *)(address + (access == STRIDED ? lane * step : 0));
  }
  return pack;
}

template <Access access, typename Item, int width>
TN_SCALAR void store_pack(char *address, const Pack<Item, width> &pack, Index step = 0) {
  if constexpr (access == ADJACENT || width == 1) {
    *(Pack<Item, width> *)address = pack;
  } else {
    TN_UNROLL
    for (int lane = 0; lane < width; lane++) *(Item *)(address + lane * step) = pack.items[lane];
  }
}
