//! Tokenizers and embedders.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::{fs, thread};

use tenuto::{
    DType, Device, Embedder, EncodeOptions, ErrorKind, File, Result, Tensor, Tokenizer,
    with_progress,
};

use crate::{Folder, refused, values};

const FILES: [(&str, &str); 3] = [
    (
        "tokenizer.json",
        r#"{"added_tokens": [{"content": "<s>", "special": true}], "truncation": {"max_length": 4},
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["<s>", 1]},
            "model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "<s>": 1, "é": 2}}}"#,
    ),
    (
        "modules.json",
        r#"[{"path": "", "type": "sentence_transformers.models.Transformer"},
            {"path": "", "type": "sentence_transformers.models.Pooling"}]"#,
    ),
    (
        "config.json",
        r#"{"model_type": "bert", "vocab_size": 3, "hidden_size": 2, "max_position_embeddings": 4,
            "type_vocab_size": 1, "num_attention_heads": 1, "num_hidden_layers": 0}"#,
    ),
];

/// It has no layers, and its norm makes `é` into [-1, 1] and the other tokens into [1, -1].
fn model(name: &str) -> Result<Folder> {
    let folder = Folder::new(name);
    for (name, content) in FILES {
        fs::write(folder.0.join(name), content).unwrap();
    }
    let rows = |numbers: &[f32]| Tensor::from_slice(numbers, [numbers.len() / 2, 2]);
    File::from_iter([
        (
            "embeddings.word_embeddings.weight",
            rows(&[1., 0., 1., 0., 0., 1.])?,
        ),
        ("embeddings.position_embeddings.weight", rows(&[0.; 8])?),
        ("embeddings.token_type_embeddings.weight", rows(&[0.; 2])?),
        (
            "embeddings.LayerNorm.weight",
            Tensor::from_slice(&[1f32; 2], [2])?,
        ),
        (
            "embeddings.LayerNorm.bias",
            Tensor::from_slice(&[0f32; 2], [2])?,
        ),
    ])
    .save(folder.0.join("model.safetensors"))?;
    Ok(folder)
}

#[test]
fn a_tokenizer_encodes_with_options_and_decodes() -> Result<()> {
    let tokenizer = Tokenizer::load(&model("tokenizer")?.0)?;
    let (text, options) = ("é <s> é", EncodeOptions::new());
    assert_eq!(tokenizer.encode(text)?, [1, 2, 1, 1]);
    let short = options.max_length(NonZeroUsize::new(3));
    assert_eq!(tokenizer.encode_with(text, short)?, [1, 2, 1]);
    let plain = short.max_length(None).split_special_tokens(true);
    assert_eq!(tokenizer.encode_with(text, plain)?, [1, 2, 0, 2, 1]);
    let (ids, mask) =
        tokenizer.encode_batch_with(&["é é", "é"], options.add_special_tokens(false))?;
    assert_eq!(ids.to_vec::<i64>()?, [2, 2, 2, 0]);
    assert_eq!(mask.to_vec::<i64>()?, [1, 1, 1, 0]);
    assert_eq!(tokenizer.decode(&[1, 2])?, "é");
    assert_eq!(tokenizer.decode_with_special_tokens(&[1, 2])?, "<s> é");
    assert_eq!((tokenizer.size(), tokenizer.token_to_id("é")?), (3, 2));
    refused(tokenizer.id_to_token(3), ErrorKind::Index, "id_to_token");
    refused(tokenizer.token_to_id("e"), ErrorKind::Index, "token_to_id");
    Ok(())
}

#[test]
fn another_thread_may_borrow_an_embedder() -> Result<()> {
    let folder = model("embedder")?;
    let embedder = Embedder::load_with(&folder.0, Device::default(), Some(DType::F16))?;
    assert_eq!((embedder.width(), embedder.max_length()), (2, 4));
    let texts = [String::new(), "é é".to_owned()];
    let vectors = thread::scope(|scope| scope.spawn(|| embedder.embed(&texts)).join().unwrap())?;
    assert_eq!(values(&vectors), [1., -1., 0., 0.]);
    refused(
        Embedder::load(folder.0.join("missing")),
        ErrorKind::File,
        "load_embedder",
    );
    Ok(())
}

#[test]
fn progress_is_reported_and_may_cancel() -> Result<()> {
    let embedder = Embedder::load(&model("progress")?.0)?;
    let mut reports = Vec::new();
    let report = |task: &str, done, total| {
        reports.push(format!("{task} {done} {total}"));
        ControlFlow::Continue(())
    };
    with_progress(report, || {
        let cancelled = with_progress(|_, _, _| ControlFlow::Break(()), || embedder.embed(&["é"]));
        refused(cancelled, ErrorKind::Cancelled, "embed");
        embedder.embed(&["é", "é"])
    })?;
    assert_eq!(reports, ["embed 0 2", "embed 2 2"]);
    Ok(())
}
