//! Language models.

use std::{fs, thread};

use tenuto::{
    DType, ErrorKind, File, FinishReason, GenerateOptions, LanguageModel, LanguageModelOptions,
    Message, Prompt, Result, Tensor,
};

use crate::{Folder, refused, values};

const FILES: [(&str, &str); 3] = [
    (
        "config.json",
        r#"{"model_type": "llama", "vocab_size": 4, "hidden_size": 4, "intermediate_size": 4,
            "num_attention_heads": 1, "num_hidden_layers": 1, "eos_token_id": 3, "rms_norm_eps": 0}"#,
    ),
    (
        "tokenizer.json",
        r#"{"decoder": {"type": "Fuse"}, "model": {"merges": [], "vocab": {"a": 0, "é": 1, "中": 2, ".": 3}}}"#,
    ),
    (
        "chat_template.jinja",
        "{{ messages[-1].content }}{{ 'é' if enable_thinking }}",
    ),
];

/// It follows each token with the next.
fn model(name: &str) -> Result<LanguageModel> {
    let folder = Folder::new(name);
    for (name, content) in FILES {
        fs::write(folder.0.join(name), content).unwrap();
    }
    let square = |shift: usize, value: f32| {
        let numbers = (0..16).map(|i| {
            if (i % 4 + shift) % 4 == i / 4 {
                value
            } else {
                0.
            }
        });
        Tensor::from_slice(&Vec::from_iter(numbers), [4, 4])
    };
    let mut weights = vec![
        ("embed_tokens".to_owned(), square(0, 1.)?),
        ("lm_head".to_owned(), square(1, 50.)?),
    ];
    for name in [
        "norm",
        "layers.0.input_layernorm",
        "layers.0.post_attention_layernorm",
    ] {
        weights.push((name.to_owned(), Tensor::from_slice(&[1f32; 4], [4])?));
    }
    for name in
        "self_attn.q self_attn.k self_attn.v self_attn.o mlp.gate mlp.up mlp.down".split(' ')
    {
        weights.push((format!("layers.0.{name}_proj"), square(0, 0.)?));
    }
    File::from_iter(
        weights
            .into_iter()
            .map(|(name, weight)| (name + ".weight", weight)),
    )
    .save(folder.0.join("model.safetensors"))?;
    LanguageModel::load_with(&folder.0, LanguageModelOptions::new().weights(DType::F16))
}

#[test]
fn a_model_continues_texts_and_ids_on_any_thread() -> Result<()> {
    let (model, options) = (model("generate")?, GenerateOptions::new());
    let text = thread::scope(|scope| {
        scope
            .spawn(|| model.generate("a", &options))
            .join()
            .unwrap()
    })?;
    assert_eq!(text, "é中");
    assert_eq!(model.generate("a", &options.clone().stop("中"))?, "é");
    let prompts = [Prompt::Text("中"), Prompt::Ids(&[0])];
    let endless = options.clone().ignore_end(true).max_tokens(3).seed(1);
    assert_eq!(model.generate_batch(prompts, &endless)?, [".aé", "é中."]);
    assert_eq!(
        values(&model.logits(&Tensor::from_slice(&[3i64], [1])?)?),
        [100., 0., 0., 0.]
    );
    assert_eq!(
        (model.context_length(), model.tokenizer()?.size()),
        (2048, 4)
    );
    refused(
        model.generate("a", &options.top_p(2.)),
        ErrorKind::Argument,
        "generate",
    );
    refused(
        model.save("model.gguf", "Q9"),
        ErrorKind::Argument,
        "save_language_model",
    );
    model.forget()
}

#[test]
fn an_answer_is_an_iterator_that_outlives_its_model() -> Result<()> {
    let (model, options) = (model("stream")?, GenerateOptions::new());
    let messages = vec![Message::new("user", "a")];
    assert_eq!(model.encode_chat(&messages, &options)?, [0]);
    assert_eq!(
        model.chat(&messages, &options.clone().enable_thinking(true))?,
        "中"
    );
    let mut stream = model.stream(&messages, &options)?;
    drop(model);
    assert_eq!(stream.finish_reason()?, None);
    assert_eq!(stream.by_ref().collect::<Result<Vec<_>>>()?, ["é", "中"]);
    assert_eq!(
        (stream.text()?, stream.ids()?),
        ("é中".to_owned(), vec![1, 2, 3])
    );
    assert_eq!(stream.finish_reason()?, Some(FinishReason::End));
    Ok(())
}
