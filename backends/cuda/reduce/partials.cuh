// What a reduction knows of some of its elements. Each kind has:
//   Partial, and combine(a, b)
//   fold(terms), the Partial of a few Terms
//   finish(partial, divisor), the Output
#include "backends/cuda/reduce/combine.cuh"

// One that is not inside repeats an element that is.
struct Term {
  Working value;
  Index position;
  bool is_inside;
};

#if defined(MAX) || defined(ARGMAX)
typedef Choose<true> Combine;
#elif defined(MIN) || defined(ARGMIN)
typedef Choose<false> Combine;
#elif defined(PROD)
typedef Multiply Combine;
#else
typedef Add Combine;
#endif

#if defined(ARGMAX) || defined(ARGMIN)

struct Partial {
  Working value;
  Index position;
};

TN_SCALAR Partial combine(Partial a, Partial b) {
  bool takes_b = b.position < a.position ? !Combine::displaces(b.value, a.value) : Combine::displaces(a.value, b.value);
  return takes_b ? b : a;
}

// Along one loop, the terms come in the order of their positions.
template <int count>
TN_SCALAR Partial fold(const Term (&terms)[count]) {
  Partial best = {terms[0].value, terms[0].position};
  TN_UNROLL
  for (int i = 1; i < count; i++) {
    Partial next = {terms[i].value, terms[i].position};
    best = REDUCED_DEPTH > 1 ? combine(best, next) : Combine::displaces(best.value, next.value) ? next : best;
  }
  return best;
}

TN_SCALAR Output finish(Partial partial, double) { return partial.position; }

#elif defined(VARIANCE) || defined(DEVIATION)

// The terms are distances from the output's first element, so that their means lose no digits to a large offset.
#define HAS_PIVOT

struct Partial {
  Working mean, squares, count;  // the squares are of the distances from that mean
};

// Chan, Golub and LeVeque's update.
TN_SCALAR Partial combine(Partial a, Partial b) {
  Working count = a.count + b.count, apart = b.mean - a.mean, move = apart * (b.count / fmax(count, Working(1)));
  return {a.mean + move, fma(move, apart * a.count, a.squares + b.squares), count};
}

template <int count>
TN_SCALAR Partial fold(const Term (&terms)[count]) {
  Working values[count], squares = 0;
  int inside = 0;
  TN_UNROLL
  for (int i = 0; i < count; i++) values[i] = terms[i].is_inside ? terms[i].value : 0, inside += terms[i].is_inside;
  Working mean = pairwise(values, Add()) * (1 / fmax(Working(inside), Working(1)));
  TN_UNROLL
  for (int i = 0; i < count; i++) {
    if (terms[i].is_inside) squares = fma(terms[i].value - mean, terms[i].value - mean, squares);
  }
  return {mean, squares, Working(inside)};
}

TN_SCALAR Output finish(Partial partial, double divisor) {
#ifdef DEVIATION
  return to_output(sqrt(partial.squares / (Working)divisor));
#else
  return to_output(partial.squares / (Working)divisor);
#endif
}

#else

typedef Working Partial;

TN_SCALAR Partial combine(Partial a, Partial b) { return Combine()(a, b); }

template <int count>
TN_SCALAR Partial fold(const Term (&terms)[count]) {
  Working values[count];
  TN_UNROLL
  for (int i = 0; i < count; i++) values[i] = unless_outside<Combine>(terms[i].value, terms[i].is_inside);
  return pairwise(values, Combine());
}

TN_SCALAR Output finish(Partial partial, double divisor) {
#ifdef MEAN
  partial /= (Working)divisor;
#endif
  return to_output(partial);
}

#endif
