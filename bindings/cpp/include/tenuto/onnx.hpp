// ONNX models. Copies share one model, which any number of threads may run.
#ifndef TENUTO_ONNX_HPP
#define TENUTO_ONNX_HPP

#include <tenuto/file.hpp>
#include <tenuto/module.hpp>

namespace tenuto {

/** An input or an output, as the file declares it. */
struct Port {
  std::string name;
  DType dtype;                                // default_dtype if the file does not say
  std::optional<std::vector<int64_t>> shape;  // a size that may vary is TENSOR_MODEL_UNKNOWN
  std::vector<std::string> symbols;           // for each axis, the file's name for such a size, or ""
};

/** It is a module, whose parameters are the file's weights. */
class Model : public nn::Module {
 public:
  /** `weights` is a dtype for its matrices, such as q8_0. Unless it is empty, `file` chooses one in a folder. */
  static Model load(const std::string &source, Device device = cpu, DType weights = default_dtype,
                    const std::string &file = "") {
    return Model(detail::shared(tensor_model_load(detail::c_text("load_model", source),
                                                  detail::c_text("load_model", file), id(device), id(weights))));
  }

  std::vector<Port> inputs() const { return ports(TENSOR_MODEL_INPUTS); }
  std::vector<Port> outputs() const { return ports(TENSOR_MODEL_OUTPUTS); }

  /** Takes the inputs by name, and gives the outputs with their names, in order. */
  nn::NamedTensors run(const nn::NamedTensors &inputs) const {
    std::vector<const tensor_t *> handles;
    handles.reserve(inputs.size());
    for (const auto &input : inputs) handles.push_back(input.second.handle());
    nn::NamedTensors named;
    for (Tensor &output : detail::adopt_list([&](tensor_t **made, int64_t capacity) {
           return tensor_model_run(model(), detail::names_of(inputs).data(), handles.data(), detail::length(inputs),
                                   made, capacity);
         })) {
      named.emplace_back(detail::checked(tensor_model_name(model(), TENSOR_MODEL_OUTPUTS, detail::length(named))),
                         std::move(output));
    }
    return named;
  }

  /** Takes the inputs in order, and gives the outputs in order. */
  template <class... Inputs>
  std::vector<Tensor> operator()(const Inputs &...inputs) const {
    std::vector<const tensor_t *> handles{inputs.handle()...};
    return detail::adopt_list([&](tensor_t **made, int64_t capacity) {
      return tensor_model_call(model(), handles.data(), detail::length(handles), made, capacity);
    });
  }

  /** Writes an ONNX file with the weights as they are now. Over 2 GiB, they always go to a new file beside it. */
  void save(const std::string &path, bool external_data = false) const {
    detail::check(tensor_model_save(model(), detail::c_text("save_model", path), external_data));
  }

  /** For calling C. handle() is that of its module. */
  const tensor_model_t *model() const noexcept { return model_.get(); }

 private:
  explicit Model(std::shared_ptr<tensor_model_t> loaded)
      : Module(tensor_model_module(loaded.get())), model_(std::move(loaded)) {}

  std::vector<Port> ports(int32_t side) const {
    std::vector<Port> all;
    for (int32_t i = 0; i < detail::checked(tensor_model_count(model(), side)); i++) {
      Port port{detail::checked(tensor_model_name(model(), side, i)),
                static_cast<DType>(tensor_model_dtype(model(), side, i)),
                {},
                {}};
      int32_t rank = tensor_model_rank(model(), side, i);
      if (rank >= 0) port.shape.emplace();
      for (int32_t axis = 0; port.shape && axis < rank; axis++) {
        port.shape->push_back(tensor_model_size(model(), side, i, axis));
        port.symbols.emplace_back(detail::checked(tensor_model_symbol(model(), side, i, axis)));
      }
      all.push_back(std::move(port));
    }
    return all;
  }

  std::shared_ptr<tensor_model_t> model_;
};

}  // namespace tenuto

#endif
