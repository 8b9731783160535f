// The steps that arrange.cuh takes around the libraries' calls. Both the plug-in and the kernel read this.

enum {
  TN_STEP_COPY,           // `from` to `to`. Beyond `from_columns`, the source is an identity.
  TN_STEP_CLEAR,          // each matrix's `info` and `is_bad`
  TN_STEP_LIST,           // the address of each matrix of `from`, in `to`
  TN_STEP_NARROW,         // int64 pivots to int32
  TN_STEP_PERMUTE,        // `from_columns` int32 pivots to the int64 order of the rows, or a failure
  TN_STEP_CHECK_DIAGONAL  // a 0 is a failure
};

// What a copy does on the way.
enum {
  TN_KEEPS_LOWER = 1,
  TN_KEEPS_UPPER = 2,
  TN_CONJUGATES = 4,
  TN_SCREENS = 8,       // what is not finite becomes 0, and its matrix bad
  TN_SPOILS = 16,       // a bad matrix becomes NaN
  TN_SCREENS_NAN = 32,  // as TN_SCREENS, but infinities stay
};

// Steps are in bytes.
typedef struct {
  char *data;
  int64_t step, row_step, column_step;
} tn_stack;

typedef struct {
  int64_t step, flags, parts, batch, rows, columns, from_columns;
  tn_stack to, from;
  const int64_t *order;  // or NULL: for each matrix, the row of `from` that each of `to` is
  int32_t *info, *is_bad;
} tn_step;
