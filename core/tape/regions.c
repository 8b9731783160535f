#include "core/tape/regions.h"

#include "core/base/arithmetic.h"
#include "core/dispatch/program.h"
#include "core/table/table.h"
#include "core/tape/gradients.h"

static bool is_ours_to_change(tn_tensor *grad) {
  return tn_is_private(grad) && (grad->is_row_major || !tn_layout_repeats(&grad->layout));
}

tn_tensor *tn_accumulate(tn_tensor *so_far, tn_tensor *grad) {
  if (!so_far || !grad) return grad;
  if (!is_ours_to_change(so_far) || tn_requires_grad(so_far) || tn_requires_grad(grad)) return tn_add(so_far, grad);
  return tn_add_into(so_far, so_far, grad) == TENSOR_OK ? so_far : NULL;
}

static tn_tensor *new_mirror(const tn_entry *base) {
  tn_layout layout;
  tn_layout_copy(&layout, &base->layout);
  layout.offset -= tn_layout_span(&layout).begin;
  return tn_temporary(tn_tensor_new(&layout, base->dtype, base->device));
}

static tn_tensor *as_mirror(const tn_entry *base, tn_tensor *grad) {
  if (tn_is_private(grad) && tn_same_strides(&grad->layout, &base->layout)) return grad;
  tn_tensor *mirror = new_mirror(base);
  return tn_copy_into(mirror, grad) == TENSOR_OK ? mirror : NULL;
}

// `tensor` has the strides of `own`. Returns its view that lies to it as `other` lies to `own`.
static tn_tensor *corresponding(tn_tensor *tensor, const tn_layout *own, const tn_layout *other, bool flips) {
  if (!tensor) return NULL;
  tn_layout layout;
  tn_layout_copy(&layout, other);
  layout.offset += tensor->layout.offset - own->offset;
  return tn_temporary(tn_tensor_view(tensor, &layout, tensor->is_conjugated != flips));
}

// Sums over the axes along which the view repeats itself, and gives them size 1 in `layout`.
static tn_tensor *without_repeats(tn_tensor *grad, tn_layout *layout) {
  int64_t axes[TENSOR_MAX_RANK];
  int32_t count = 0;
  for (int axis = 0; axis < layout->rank; axis++) {
    if (layout->axes[axis].stride != 0 || layout->axes[axis].size <= 1) continue;
    layout->count /= layout->axes[axis].size;
    layout->axes[axis].size = 1;
    axes[count++] = axis;
  }
  return count ? tn_sum(grad, (tn_list){axes, count}, true, TN_NO_DTYPE) : grad;
}

// Windows that overlap, as those of unfold may, are added in phases within which they do not.
static tensor_status add_to_view(tn_tensor *view, tn_tensor *grad) {
  if (!view || !grad) return tn_failure();
  int order[TENSOR_MAX_RANK];
  tn_layout_order(&view->layout, order);
  for (int64_t i = 0, reach = 0; view->layout.count && i < view->layout.rank; i++) {
    const int64_t size = view->layout.axes[order[i]].size, stride = tn_magnitude(view->layout.axes[order[i]].stride);
    if (size == 1 || stride > reach) {
      reach += (size - 1) * stride;
      continue;
    }
    for (int64_t phase = 0, phases = reach / stride + 1; phase < phases && phase < size; phase++) {
      TN_TRY(add_to_view(tn_slice(view, order[i], phase, size, phases), tn_slice(grad, order[i], phase, size, phases)));
    }
    return TENSOR_OK;
  }
  return tn_add_into(view, view, grad);
}

tn_tensor *tn_accumulate_view(const tn_entry *view, tn_tensor *grad, tn_tensor *so_far) {
  const tn_entry *base = view->edges[TN_EDGE_BASE];
  bool flips = view->is_conjugated != base->is_conjugated;
  tn_layout layout;
  tn_layout_copy(&layout, &view->layout);
  grad = without_repeats(grad, &layout);
  if (!grad) return NULL;

  const bool overlaps = !tn_layout_is_row_major(&layout) && tn_layout_repeats(&layout);
  const bool covers = !overlaps && layout.count == base->layout.count;
  if (covers && tn_same_strides(&grad->layout, &layout)) {
    return tn_accumulate(so_far, corresponding(grad, &layout, &base->layout, flips));
  }
  tn_tensor *mirror = so_far ? as_mirror(base, so_far) : new_mirror(base);
  if (!mirror || (!so_far && !covers && tn_fill_with(mirror, 0) != TENSOR_OK)) return NULL;
  tn_tensor *region = corresponding(mirror, &base->layout, &layout, flips);
  return (so_far || overlaps ? add_to_view(region, grad) : tn_copy_into(region, grad)) == TENSOR_OK ? mirror : NULL;
}

// The parent may repeat its elements, so its layout cannot tell them apart. The view is taken again, of its gradient.
tn_tensor *tn_gradient_for_parent(const tn_entry *view, tn_tensor *grad) {
  tn_tensor *zeros = tn_gradient_of(tn_integer(0), view->edges[TN_EDGE_PARENT]);
  tn_tensor *region = tn_temporary(tn_apply(view->op, &zeros, view->options));
  if (!region) return NULL;
  tn_layout layout;
  tn_layout_copy(&layout, &region->layout);
  grad = without_repeats(grad, &layout);
  region = tn_temporary(tn_tensor_view(zeros, &layout, region->is_conjugated));
  return (tn_layout_repeats(&layout) ? add_to_view : tn_copy_into)(region, grad) == TENSOR_OK ? zeros : NULL;
}

tensor_status tn_split_write(const tn_entry *write, tn_tensor *grad, tn_tensor **by_edge) {
  const tn_region *written = write->options;
  const tn_layout *layout = &written->layout;
  bool is_whole = layout->offset == write->layout.offset && tn_same_shape(layout, &write->layout) &&
                  tn_same_strides(layout, &write->layout) && !written->flips_conjugation;
  if (is_whole && !write->edges[TN_EDGE_BEFORE]) {
    by_edge[TN_EDGE_WRITTEN] = grad;
    return TENSOR_OK;
  }
  tn_tensor *mirror = as_mirror(write, grad);
  tn_tensor *region = corresponding(mirror, &write->layout, layout, written->flips_conjugation);
  if (write->edges[TN_EDGE_WRITTEN] && !(by_edge[TN_EDGE_WRITTEN] = tn_copy(region))) return tn_failure();
  by_edge[TN_EDGE_BEFORE] = mirror;
  return tn_copy_into(region, tn_integer(0));
}
