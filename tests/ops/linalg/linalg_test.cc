// Each factorization is multiplied back together, for every dtype and layout, at sizes that reach each kernel.
#include <cmath>
#include <random>

#include "tests/support/brevity.h"
#include "tests/support/tensors.h"

namespace {

tensor_t *adjoint(tensor_t *x) { return tensor_matrix_transpose(tensor_conj(x)); }
tensor_t *wide(tensor_t *x) { return tensor_astype(x, TENSOR_C128); }
tensor_t *on_host(tensor_t *x) { return wide(tensor_to_device(x, TENSOR_CPU)); }
tensor_t *as_row(tensor_t *x) { return tensor_expand_dims(x, DIMS(-2)); }
tensor_t *identity(int64_t n) { return tensor_eye(n, n, 0, TENSOR_C128, TENSOR_CPU); }
tensor_t *first(tensor_t *x, int axis, int64_t count) { return tensor_slice(x, axis, 0, count, 1); }

double largest(tensor_t *x) {
  double value = NAN;
  tensor_read_as(tensor_max_all(tensor_abs(x)), TENSOR_F64, &value, sizeof value);
  return value;
}

struct Problem {
  tensor_dtype_t dtype;
  Layout layout;
  Shape shape;

  int64_t m() const { return shape.end()[-2]; }
  int64_t n() const { return shape.back(); }
  int64_t r() const { return std::min(m(), n()); }

  // Values of the host, in the dtype and layout, on the device.
  tensor_t *placed(tensor_t *values) const {
    Shape sizes = shape_of(values);
    tensor_t *x = view_of(tensor_zeros(LIST(base_shape(sizes, layout)), dtype, device()), sizes, layout);
    EXPECT_OK(tensor_copy_into(x, tensor_to_device(tensor_astype(values, dtype), device())));
    return x;
  }

  tensor_t *noise(int64_t rows, int64_t columns) const {
    Shape sizes = shape;
    sizes.end()[-2] = rows, sizes.back() = columns;
    auto part = [&] { return tensor_randn(LIST(sizes), TENSOR_F64, TENSOR_CPU); };
    return tensor_divide(is_complex(dtype) ? tensor_complex(part(), part()) : part(),
                         number(std::sqrt(rows + columns)));
  }

  tensor_t *any() const { return noise(m(), n()); }

  // Well conditioned, but with its large elements off the diagonal.
  tensor_t *regular() const {
    return tensor_add(any(), tensor_flip(tensor_multiply(identity(n()), number(4)), DIMS(0)));
  }

  testing::AssertionResult same(tensor_t *a, tensor_t *b) const {
    double error = largest(tensor_subtract(a, b)), bound = epsilon_of(dtype) * (40 + 2 * std::max(m(), n()));
    if (error <= bound * std::max(1.0, largest(b))) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "off by " << error << " " << tensor_last_error();
  }

  testing::AssertionResult is_orthonormal(tensor_t *q) const {
    return same(tensor_matmul(adjoint(q), q), identity(shape_of(q).back()));
  }
};

class Linalg : public TensorTest {
 protected:
  static void for_each(bool is_square, const std::function<void(const Problem &)> &check) {
    std::vector<Shape> shapes = {{1, 1}, {37, 3, 3}, {2, 2, 16, 16}, {3, 17, 17}, {139, 139}};
    std::vector<Shape> oblong = {{19, 5, 2}, {2, 7}, {1, 40}, {2, 150, 41}, {70, 90}, {70, 1}};
    if (is_brief()) shapes = {{2, 2, 3, 3}, {34, 34}}, oblong = {{3, 5, 2}, {2, 2, 5}, {35, 4}, {2, 3, 35}};
    if (!is_square) shapes.insert(shapes.end(), oblong.begin(), oblong.end());
    const Layout layouts[] = {Layout::contiguous, Layout::transposed, Layout::reversed, Layout::stepped,
                              Layout::conjugated};
    int turn = 0;
    tensor_manual_seed(1);
    for (const Shape &shape : shapes) {
      for (tensor_dtype_t dtype : {TENSOR_F32, TENSOR_F64, TENSOR_C64, TENSOR_C128}) {
        Scope scope;
        Problem problem{dtype, layouts[turn++ % (is_brief() ? 1 : 5)], shape};
        SCOPED_TRACE(testing::PrintToString(problem.layout) + " " + tensor_dtype_name(dtype) +
                     testing::PrintToString(shape));
        check(problem);
      }
    }
  }

  static tensor_t *matrices(const Shape &shape, const std::vector<Value> &values) {
    return make({shape, values}, TENSOR_F64);
  }
};

TEST_F(Linalg, CholeskyReadsOneTriangle) {
  for_each(true, [](const Problem &p) {
    tensor_t *root = p.regular(), *a = tensor_matmul(root, adjoint(root));
    tensor_t *nan_above = tensor_triu(tensor_full(LIST(p.shape), number(NAN), TENSOR_F64, TENSOR_CPU), 1);
    tensor_t *l = on_host(tensor_linalg_cholesky(p.placed(tensor_add(a, nan_above)), false));
    EXPECT_TRUE(p.same(tensor_matmul(l, adjoint(l)), a));
    EXPECT_EQ(largest(tensor_triu(l, 1)), 0);
  });
}

TEST_F(Linalg, SolutionsFitTheirSystems) {
  for_each(true, [](const Problem &p) {
    tensor_t *a = p.regular(), *lu, *pivots;
    EXPECT_TRUE(p.same(tensor_matmul(a, on_host(tensor_linalg_inv(p.placed(a)))), identity(p.n())));
    for (int64_t k : {1, 70}) {
      tensor_t *b = p.noise(p.n(), k), *triangles = tensor_add(p.any(), tensor_multiply(identity(p.n()), number(2)));
      EXPECT_TRUE(p.same(tensor_matmul(a, on_host(tensor_linalg_solve(p.placed(a), p.placed(b)))), b));
      tensor_t *x = tensor_linalg_solve_triangular(p.placed(triangles), p.placed(b), true, false);
      EXPECT_TRUE(p.same(tensor_matmul(tensor_triu(triangles, 0), on_host(x)), b));
      x = tensor_linalg_solve_triangular(p.placed(triangles), p.placed(b), false, true);
      EXPECT_TRUE(p.same(tensor_matmul(tensor_add(tensor_tril(triangles, -1), identity(p.n())), on_host(x)), b));
    }
    if (is_brief() && p.dtype != TENSOR_F64) return;
    ASSERT_OK(tensor_linalg_lu_factor(p.placed(a), &lu, &pivots));
    EXPECT_TRUE(p.same(on_host(tensor_linalg_lu_solve(lu, pivots, p.placed(a), false)), identity(p.n())));
  });
}

TEST_F(Linalg, LuIsOfTheRowsThatItsPivotsName) {
  for_each(false, [](const Problem &p) {
    tensor_t *a = p.any(), *lu, *pivots;
    ASSERT_OK(tensor_linalg_lu_factor(p.placed(a), &lu, &pivots));
    lu = on_host(lu);
    tensor_t *l = tensor_add(tensor_tril(lu, -1), tensor_eye(p.m(), p.n(), 0, TENSOR_F64, TENSOR_CPU));
    Array exchanges = read(pivots), rows = read(a);
    for (int64_t i = 0; i < count_of(exchanges.shape); i++) {
      Value *matrix = &rows.values[i / p.r() * p.m() * p.n()], *row = matrix + i % p.r() * p.n();
      std::swap_ranges(row, row + p.n(), matrix + (static_cast<int64_t>(exchanges.values[i].real()) - 1) * p.n());
    }
    EXPECT_TRUE(p.same(tensor_matmul(first(l, -1, p.r()), first(tensor_triu(lu, 0), -2, p.r())),
                       on_host(make(rows, TENSOR_C128))));
    EXPECT_LE(largest(l), is_complex(p.dtype) ? 1.5 : 1);
  });
}

TEST_F(Linalg, QrIsOrthonormalAndTriangular) {
  for_each(false, [](const Problem &p) {
    for (std::string mode : {"reduced", "complete"}) {
      tensor_t *a = p.any(), *q, *r;
      ASSERT_OK(tensor_linalg_qr(p.placed(a), mode.c_str(), &q, &r));
      EXPECT_EQ(shape_of(q).back(), mode == "reduced" ? p.r() : p.m());
      EXPECT_TRUE(p.same(tensor_matmul(on_host(q), on_host(r)), a));
      EXPECT_TRUE(p.is_orthonormal(on_host(q)));
      EXPECT_EQ(largest(tensor_tril(on_host(r), -1)), 0);
    }
  });
}

TEST_F(Linalg, QrOfABatchTakesAnyScaleAndRank) {
  Problem p = {TENSOR_F32, Layout::contiguous, {3, 40, 9}};
  tensor_t *kept = tensor_to_device(vector({0, 1, 1, 0, 1, 1, 1, 1, 0}), TENSOR_CPU), *q, *r;
  tensor_t *a = tensor_multiply(p.any(), kept);
  for (double scale : {1e-30, 1e37}) {
    ASSERT_OK(tensor_linalg_qr(p.placed(tensor_multiply(a, number(scale))), "reduced", &q, &r));
    EXPECT_TRUE(p.same(tensor_divide(tensor_matmul(on_host(q), on_host(r)), number(scale)), a)) << scale;
    EXPECT_TRUE(p.is_orthonormal(on_host(q))) << scale;
  }
}

// Whether no element of the last axis is below the one before.
bool increases(tensor_t *x) {
  x = tensor_real(x);
  return largest(tensor_subtract(tensor_sort(x, -1, false), x)) == 0;
}

TEST_F(Linalg, EigenvectorsAreScaledByTheirValues) {
  for_each(true, [](const Problem &p) {
    tensor_t *a = p.any(), *hermitian = tensor_add(a, adjoint(a)), *values, *vectors;
    ASSERT_OK(tensor_linalg_eigh(p.placed(tensor_tril(hermitian, 0)), &values, &vectors));
    values = on_host(values), vectors = on_host(vectors);
    EXPECT_TRUE(p.same(tensor_matmul(hermitian, vectors), tensor_multiply(vectors, as_row(values))));
    EXPECT_TRUE(p.is_orthonormal(vectors));
    EXPECT_TRUE(increases(values));
    EXPECT_TRUE(p.same(on_host(tensor_linalg_eigvalsh(p.placed(hermitian))), values));

    ASSERT_OK(tensor_linalg_eig(p.placed(a), &values, &vectors));
    values = on_host(values), vectors = on_host(vectors);
    EXPECT_TRUE(p.same(tensor_matmul(a, vectors), tensor_multiply(vectors, as_row(values))));
    EXPECT_TRUE(p.same(tensor_linalg_vector_norm(vectors, 2, DIMS(-2), false), number(1)));
    tensor_t *total = tensor_sum(on_host(tensor_linalg_eigvals(p.placed(a))), DIMS(-1), false, TENSOR_DEFAULT_DTYPE);
    EXPECT_TRUE(p.same(total, tensor_trace(a, 0)));
  });
}

TEST_F(Linalg, SvdHoldsAtAnyRank) {
  for_each(false, [](const Problem &p) {
    for (bool is_full : {false, true}) {
      int64_t rank = (p.r() + 1) / 2;
      tensor_t *a = is_full ? tensor_matmul(p.noise(p.m(), rank), p.noise(rank, p.n())) : p.any(), *u, *s, *vh;
      ASSERT_OK(tensor_linalg_svd(p.placed(a), is_full, &u, &s, &vh));
      u = on_host(u), s = on_host(s), vh = on_host(vh);
      EXPECT_EQ(shape_of(u).back() + shape_of(vh).end()[-2], is_full ? p.m() + p.n() : 2 * p.r());
      EXPECT_TRUE(p.same(tensor_matmul(tensor_multiply(first(u, -1, p.r()), as_row(s)), first(vh, -2, p.r())), a));
      EXPECT_TRUE(p.is_orthonormal(u));
      EXPECT_TRUE(p.is_orthonormal(adjoint(vh)));
      EXPECT_TRUE(increases(tensor_negative(s)));
      EXPECT_TRUE(p.same(on_host(tensor_linalg_svdvals(p.placed(a))), tensor_abs(s)));
    }
  });
}

TEST_F(Linalg, AFailureNamesTheFirstPlaceInTheBatch) {
  for (int64_t n : {2, 20}) {
    Array values =
        tabulate({3, 7, n, n}, [](const Shape &at) { return at[2] == at[3] && !(at[0] && at[1] >= 4 && at[2] == 1); });
    tensor_t *a = make(values, TENSOR_F64), *lu, *pivots;
    auto refuses = [](const void *result, const char *text) { return fails(result, TENSOR_ERROR_ARGUMENT, text); };
    EXPECT_TRUE(refuses(tensor_linalg_inv(a), "linalg_inv: matrix [1, 4] of the batch is singular"));
    EXPECT_TRUE(refuses(tensor_linalg_solve(a, a), "linalg_solve: matrix [1, 4] of the batch is singular"));
    EXPECT_TRUE(refuses(tensor_linalg_solve_triangular(a, a, true, false), "matrix [1, 4] of the batch is singular"));
    EXPECT_TRUE(
        refuses(tensor_linalg_cholesky(a, false), "linalg_cholesky: matrix [1, 4] of the batch is not positive"));
    EXPECT_TRUE(fails(tensor_linalg_lu_factor(a, &lu, &pivots), TENSOR_ERROR_ARGUMENT, "matrix [1, 4] of the batch"));
    EXPECT_TRUE(refuses(tensor_linalg_inv(tensor_select(tensor_select(a, 0, 2), 0, 5)), "the matrix is singular"));
    EXPECT_TRUE(holds(tensor_linalg_det(a), tabulate({3, 7}, [](const Shape &at) { return !(at[0] && at[1] >= 4); })));
  }
  tensor_t *a = matrices({2, 2}, {1, 0, 0, 1});
  for (Real pivot : {0.0L, 3.0L}) {
    EXPECT_TRUE(fails(tensor_linalg_lu_solve(a, vector({1, pivot}, TENSOR_I32), a, false), TENSOR_ERROR_ARGUMENT,
                      "has a pivot that names none"));
  }
}

TEST_F(Linalg, WhatIsNotFiniteGivesNanOrAnError) {
  for (int64_t n : {3, 30}) {
    for (Real bad : {Real(NAN), Real(INFINITY)}) {
      tensor_t *a =
          make(tabulate({n, n}, [&](const Shape &at) { return at[0] == 1 && at[1] == 0 ? bad : 1 + (at[0] == at[1]); }),
               TENSOR_F64);
      for (auto operation : {tensor_linalg_svdvals, tensor_linalg_eigvalsh, tensor_linalg_eigvals, tensor_linalg_inv}) {
        if (std::isinf(bad) && operation == tensor_linalg_inv) continue;  // dividing by it gives 0
        tensor_t *result = operation(a);
        EXPECT_TRUE(result ? std::isnan(largest(on_host(result))) : failed_with(TENSOR_ERROR_ARGUMENT, "the matrix"));
      }
    }
  }
}

}  // namespace
