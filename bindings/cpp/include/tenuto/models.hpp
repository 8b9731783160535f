// Pretrained models. A source is a file, a folder, or a name that `hf download` has fetched. Copies share one model,
// which any number of threads may use. Text is UTF-8.
#ifndef TENUTO_MODELS_HPP
#define TENUTO_MODELS_HPP

#include <functional>
#include <string_view>
#include <tenuto/file.hpp>

namespace tenuto {
namespace detail {

struct Texts {
  explicit Texts(const std::vector<std::string> &texts) {
    for (const std::string &text : texts) {
      starts.push_back(text.data());
      lengths.push_back(text.size());
    }
  }

  std::vector<const char *> starts;
  std::vector<size_t> lengths;
};

inline Tensor id_vector(const std::vector<int64_t> &ids) {
  auto count = static_cast<int64_t>(ids.size());
  return Tensor::adopt(
      tensor_from_buffer(TENSOR_I64, ids.data(), ids.size() * sizeof(int64_t), &count, 1, TENSOR_I64, TENSOR_CPU));
}

}  // namespace detail

/** While it lives, this thread's long calls on models tell `report` their task, how much of it is done, and its total.
 * If that returns false or throws, the call throws an Error with TENSOR_ERROR_CANCELLED. They nest. */
class Progress {
 public:
  using Report = std::function<bool(std::string_view task, int64_t done, int64_t total)>;

  explicit Progress(Report report) : report_(std::move(report)), outer_(std::exchange(innermost(), this)) { listen(); }
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;

  /** They may end in any order, on the thread that made them. */
  ~Progress() {
    Progress **link = &innermost();
    while (*link && *link != this) link = &(*link)->outer_;
    if (*link) *link = outer_;
    listen();
  }

 private:
  static Progress *&innermost() noexcept {
    static thread_local Progress *current = nullptr;
    return current;
  }

  static void listen() noexcept { tensor_set_progress(innermost() ? tell : nullptr, innermost()); }

  static bool tell(void *context, const char *task, int64_t done, int64_t total) noexcept {
    try {
      return static_cast<Progress *>(context)->report_(task, done, total);
    } catch (...) {
      return false;
    }
  }

  Report report_;
  Progress *outer_;
};

/** Turns text into the ids of a model's tokens, and back. */
class Tokenizer {
 public:
  static Tokenizer load(const std::string &source) {
    return Tokenizer(detail::checked(tensor_tokenizer_load(detail::c_text("load_tokenizer", source))));
  }

  /** The ids, cut to `max_length`, or if that is 0 as the file says. `flags` has TENSOR_ENCODE constants. */
  std::vector<int64_t> encode(std::string_view text, int64_t max_length = 0, uint32_t flags = 0) const {
    return Tensor::adopt(tensor_tokenizer_encode(handle(), text.data(), text.size(), max_length, flags))
        .to_vector<int64_t>();
  }

  /** The padded ids, and a mask that is 0 for padding. Both are int64 of [texts, tokens]. */
  std::pair<Tensor, Tensor> encode_batch(const std::vector<std::string> &texts, int64_t max_length = 0,
                                         uint32_t flags = 0) const {
    detail::Texts listed(texts);
    tensor_t *ids = nullptr, *mask = nullptr;
    detail::check(tensor_tokenizer_encode_batch(handle(), listed.starts.data(), listed.lengths.data(),
                                                detail::length(texts), max_length, flags, &ids, &mask));
    return {Tensor::adopt(ids), Tensor::adopt(mask)};
  }

  std::string decode(const std::vector<int64_t> &ids, bool skip_special_tokens = true) const {
    Tensor listed = detail::id_vector(ids);
    return detail::printed(tensor_tokenizer_decode, handle(), listed.handle(), skip_special_tokens);
  }

  /** One more than the largest id. */
  int64_t size() const { return detail::checked(tensor_tokenizer_size(handle())); }

  int64_t token_to_id(std::string_view token) const {
    return detail::checked(tensor_tokenizer_token_to_id(handle(), token.data(), token.size()));
  }

  std::string id_to_token(int64_t id) const { return detail::printed(tensor_tokenizer_id_to_token, handle(), id); }

  const tensor_tokenizer_t *handle() const noexcept { return handle_.get(); }

 private:
  friend class LanguageModel;

  explicit Tokenizer(tensor_tokenizer_t *handle) : handle_(handle, tensor_tokenizer_release) {}

  std::shared_ptr<tensor_tokenizer_t> handle_;
};

/** A sentence-transformers model. */
class Embedder {
 public:
  /** `weights` is a dtype for its matrices, such as q8_0. */
  static Embedder load(const std::string &source, Device device = cpu, DType weights = default_dtype) {
    return Embedder(
        detail::checked(tensor_embedder_load(detail::c_text("load_embedder", source), id(device), id(weights))));
  }

  /** float32 of [texts, width], pooled and normalised as the folder says. */
  Tensor embed(const std::vector<std::string> &texts) const {
    detail::Texts listed(texts);
    return Tensor::adopt(
        tensor_embedder_embed(handle(), listed.starts.data(), listed.lengths.data(), detail::length(texts)));
  }

  int64_t width() const { return detail::checked(tensor_embedder_width(handle())); }

  /** How many tokens of a text it reads. */
  int64_t max_length() const { return detail::checked(tensor_embedder_max_length(handle())); }

  const tensor_embedder_t *handle() const noexcept { return handle_.get(); }

 private:
  explicit Embedder(tensor_embedder_t *handle) : handle_(handle, tensor_embedder_release) {}

  std::shared_ptr<tensor_embedder_t> handle_;
};

}  // namespace tenuto

#endif
