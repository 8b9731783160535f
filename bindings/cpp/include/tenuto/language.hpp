// Language models. Copies share one model, which any number of threads may use. Text is UTF-8.
#ifndef TENUTO_LANGUAGE_HPP
#define TENUTO_LANGUAGE_HPP

#include <optional>
#include <tenuto/models.hpp>
#include <variant>

namespace tenuto {

/** The role is "system", "user", "assistant" or "tool". */
struct Message {
  std::string role, content;
};

/** A text or some ids to continue, or a conversation to answer. */
using Prompt = std::variant<std::string, std::vector<int64_t>, std::vector<Message>>;

/** What is not set has the default of tensor_generation_set. */
struct GenerateOptions {
  std::optional<int64_t> max_tokens, top_k, penalty_window;
  std::optional<double> temperature, top_p, min_p, repetition_penalty, frequency_penalty, presence_penalty;
  std::optional<bool> ignore_end, enable_thinking;
  std::optional<uint64_t> seed;
  std::vector<std::string> stop;
};

namespace detail {

inline std::vector<std::string> texts_of(const std::vector<Message> &messages) {
  std::vector<std::string> texts;
  for (const Message &message : messages) texts.insert(texts.end(), {message.role, message.content});
  return texts;
}

inline uint32_t chat_flags(std::optional<bool> thinking) {
  return !thinking ? 0U : *thinking ? uint32_t{TENSOR_CHAT_THINKING} : uint32_t{TENSOR_CHAT_NO_THINKING};
}

}  // namespace detail

/** Some sequences as a model writes them. One thread at a time may use it. */
class Generation {
 public:
  /** Adds a token to each. Returns whether any has not finished. */
  bool step() { return detail::checked(tensor_generation_step(handle())) > 0; }

  /** The next piece of the first sequence, which is whole characters, or nothing at its end. */
  std::optional<std::string> next() {
    while (finish_reason().empty()) {
      step();
      if (std::string added = piece(); !added.empty()) return added;
    }
    return std::nullopt;
  }

  /** The text so far, and what the last step has added to it. */
  std::string text(int64_t sequence = 0) const { return detail::printed(tensor_generation_text, handle(), sequence); }
  std::string piece(int64_t sequence = 0) const { return detail::printed(tensor_generation_piece, handle(), sequence); }

  /** The tokens that have been chosen, the one that ended the text included. */
  std::vector<int64_t> ids(int64_t sequence = 0) const {
    return Tensor::adopt(tensor_generation_ids(handle(), sequence)).to_vector<int64_t>();
  }

  /** Empty at first; then "end", "stop", or "length" for max_tokens or a full context. */
  std::string_view finish_reason(int64_t sequence = 0) const {
    return detail::checked(tensor_generation_finish_reason(handle(), sequence));
  }

  tensor_generation_t *handle() const noexcept { return handle_.get(); }

 private:
  friend class LanguageModel;

  Generation(const tensor_language_model_t *model, const GenerateOptions &options)
      : handle_(detail::checked(tensor_generation_new(model)), tensor_generation_release) {
    set("max_tokens", options.max_tokens);
    set("top_k", options.top_k);
    set("penalty_window", options.penalty_window);
    set("temperature", options.temperature);
    set("top_p", options.top_p);
    set("min_p", options.min_p);
    set("repetition_penalty", options.repetition_penalty);
    set("frequency_penalty", options.frequency_penalty);
    set("presence_penalty", options.presence_penalty);
    set("ignore_end", options.ignore_end);
    if (options.seed) detail::check(tensor_generation_seed(handle(), *options.seed));
    for (const std::string &stop : options.stop)
      detail::check(tensor_generation_stop_at(handle(), stop.data(), stop.size()));
  }

  template <class Number>
  void set(const char *name, const std::optional<Number> &value) {
    if (value) detail::check(tensor_generation_set(handle(), name, static_cast<double>(*value)));
  }

  tensor_status add(const std::string &text, uint32_t) {
    return tensor_generation_add_text(handle(), text.data(), text.size());
  }

  tensor_status add(const std::vector<int64_t> &ids, uint32_t) {
    return tensor_generation_add_ids(handle(), detail::id_vector(ids).handle());
  }

  tensor_status add(const std::vector<Message> &messages, uint32_t flags) {
    std::vector<std::string> texts = detail::texts_of(messages);
    detail::Texts listed(texts);
    return tensor_generation_add_chat(handle(), listed.starts.data(), listed.lengths.data(), detail::length(texts),
                                      flags);
  }

  std::unique_ptr<tensor_generation_t, decltype(&tensor_generation_release)> handle_;
};

/** GPT-2, Llama, Qwen 2 or 3, or Gemma 3's text. */
class LanguageModel {
 public:
  /** `weights` is a dtype for its matrices, such as q8_0, and `cache` one for the keys and values. `flags` has
   * TENSOR_LANGUAGE constants. */
  static LanguageModel load(const std::string &source, Device device = cpu, DType weights = default_dtype,
                            DType cache = default_dtype, uint32_t flags = 0) {
    return LanguageModel(detail::checked(tensor_language_model_load(detail::c_text("load_language_model", source),
                                                                    id(device), id(weights), id(cache), flags)));
  }

  /** A generation that has not taken a step yet, with a sequence for each prompt. */
  Generation start(const std::vector<Prompt> &prompts, const GenerateOptions &options = {}) const {
    Generation generation(handle(), options);
    auto add = [&](const auto &prompt) { return generation.add(prompt, detail::chat_flags(options.enable_thinking)); };
    for (const Prompt &prompt : prompts) detail::check(std::visit(add, prompt));
    return generation;
  }

  Generation stream(const Prompt &prompt, const GenerateOptions &options = {}) const {
    return start(std::vector<Prompt>(1, prompt), options);
  }

  std::vector<std::string> generate_batch(const std::vector<Prompt> &prompts,
                                          const GenerateOptions &options = {}) const {
    Generation generation = start(prompts, options);
    detail::check(tensor_generation_run(generation.handle()));
    std::vector<std::string> texts(prompts.size());
    for (size_t i = 0; i < texts.size(); i++) texts[i] = generation.text(static_cast<int64_t>(i));
    return texts;
  }

  std::string generate(const Prompt &prompt, const GenerateOptions &options = {}) const {
    return generate_batch(std::vector<Prompt>(1, prompt), options).front();
  }

  std::string chat(const std::vector<Message> &messages, const GenerateOptions &options = {}) const {
    return generate(messages, options);
  }

  /** Those of the token after each id, with a last axis for the vocabulary. The ids are [tokens] or [texts, tokens]. */
  Tensor logits(const Tensor &ids) const { return Tensor::adopt(tensor_language_model_logits(handle(), ids.handle())); }
  Tensor logits(const std::vector<int64_t> &ids) const { return logits(detail::id_vector(ids)); }

  /** The prompt that chat makes of the messages. */
  std::vector<int64_t> encode_chat(const std::vector<Message> &messages,
                                   std::optional<bool> enable_thinking = {}) const {
    std::vector<std::string> texts = detail::texts_of(messages);
    detail::Texts listed(texts);
    return Tensor::adopt(tensor_language_model_encode_chat(handle(), listed.starts.data(), listed.lengths.data(),
                                                           detail::length(texts), detail::chat_flags(enable_thinking)))
        .to_vector<int64_t>();
  }

  /** Writes it as a GGUF file. The recipe is a name of llama-quantize's, such as "Q8_0" or "Q4_K_M". */
  void save(const std::string &path, const std::string &recipe = "F16") const {
    const char *operation = "save_language_model";
    detail::check(
        tensor_language_model_save(handle(), detail::c_text(operation, path), detail::c_text(operation, recipe)));
  }

  Tokenizer tokenizer() const { return Tokenizer(detail::checked(tensor_language_model_tokenizer(handle()))); }

  /** How many tokens a prompt and its continuation may have together. */
  int64_t context_length() const { return detail::checked(tensor_language_model_context_length(handle())); }

  /** Frees the caches that it keeps of its latest sequences, for prompts that start as they did. */
  void forget() const { detail::check(tensor_language_model_forget(handle())); }

  const tensor_language_model_t *handle() const noexcept { return handle_.get(); }

 private:
  explicit LanguageModel(tensor_language_model_t *handle) : handle_(handle, tensor_language_model_release) {}

  std::shared_ptr<tensor_language_model_t> handle_;
};

}  // namespace tenuto

#endif
