// A key with its position. No two are equal, so their order is the stable one. The plug-in has defined NARROW, if both
// fit in 64 bits.
#ifdef NARROW
typedef uint64_t Entry;
TN_SCALAR Entry entry_of(uint64_t key, uint64_t position) { return key << 32 | position; }
TN_SCALAR int64_t position_of(Entry entry) { return (uint32_t)entry; }
TN_SCALAR bool precedes(Entry a, Entry b) { return a < b; }
#else
struct __align__(16) Entry {
  uint64_t key, position;
};
TN_SCALAR Entry entry_of(uint64_t key, uint64_t position) { return {key, position}; }
TN_SCALAR int64_t position_of(Entry entry) { return entry.position; }
TN_SCALAR bool precedes(Entry a, Entry b) { return (a.key < b.key) | ((a.key == b.key) & (a.position < b.position)); }
#endif
