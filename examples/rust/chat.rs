//! Chats with a language model: chat [MODEL] [DEVICE]
//!
//! The model is a GGUF file, a folder, or a name that `hf download` has fetched.

use std::env;
use std::error::Error;
use std::io::{self, Write};

use tenuto::{GenerateOptions, LanguageModel, LanguageModelOptions, Message};

fn main() -> Result<(), Box<dyn Error>> {
    let source = env::args()
        .nth(1)
        .unwrap_or("HuggingFaceTB/SmolLM2-135M-Instruct".into());
    let device = env::args().nth(2).unwrap_or("cpu".into()).parse()?;
    let model = LanguageModel::load_with(source, LanguageModelOptions::new().device(device))?;
    let options = GenerateOptions::new().max_tokens(1000);

    // The model keeps the cache of the last turn, so it reads only what is new.
    let mut messages = Vec::new();
    eprint!("> ");
    for line in io::stdin().lines() {
        messages.push(Message::new("user", line?));
        let mut answer = model.stream(&messages, &options)?;
        for piece in &mut answer {
            print!("{}", piece?);
            io::stdout().flush()?;
        }
        println!();
        messages.push(Message::new("assistant", answer.text()?));
        eprint!("> ");
    }
    Ok(())
}
