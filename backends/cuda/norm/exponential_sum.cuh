// A row's maximum and its sum of exp(x - maximum), in one pass: the sum so far is rescaled whenever the maximum grows
// (Milakov and Gimelshein, 2018). It follows rows.cuh.

struct ExponentialSum {
  // Finite, so that a thread which has only -infinity adds no NaN.
  Real maximum = sizeof(Real) == 8 ? -0x1.fffffffffffffp1023 : -0x1.fffffep127, total = 0;
  Real powers[HELD];  // of the last chunk

  // What the row lacks is -infinity.
  TN_SCALAR void add(const Share<Element> &x) {
    const Real before = maximum;
    EACH(i, HELD) maximum = fmax(maximum, x[i]);
    if (!IS_WIDE) maximum = row_maximum(maximum);
    Real sum = 0;
    EACH(i, HELD) sum += powers[i] = exponential<Element>(x[i] - maximum);
    total = IS_WIDE ? fma(total, exponential<Element>(before - maximum), sum) : sum;
  }

  // Makes both those of the whole row.
  TN_SCALAR void finish() {
    if (IS_WIDE) {
      const Real own = maximum;
      maximum = row_maximum(own);
      total *= exponential<Element>(own - maximum);
    }
    total = row_sum(total);
  }
};
