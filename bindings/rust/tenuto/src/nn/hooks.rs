//! Closures that run before and after a layer's forward.

use std::fmt;

use super::version::Version;
use super::{Layer, Module, Part, PartMut};
use crate::{Result, Tensor};

type Before = Box<dyn Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync>;
type After = Box<dyn Fn(&Tensor, &Tensor) -> Result<Option<Tensor>> + Send + Sync>;

/// Which of a layer's hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookId(usize);

/// A layer that runs hooks. It has that one's keys, so it can take its place in a network. A tensor that a hook
/// gives takes the place of the input or the output.
pub struct Hooked<L> {
    /// The layer in it.
    pub layer: L,
    before: Vec<(HookId, Before)>,
    after: Vec<(HookId, After)>,
    count: usize,
    version: Version,
}

impl<L> Hooked<L> {
    /// One with no hooks yet.
    pub fn new(layer: L) -> Self {
        Self {
            layer,
            before: Vec::new(),
            after: Vec::new(),
            count: 0,
            version: Version::new(),
        }
    }

    /// Adds a hook that gets the input.
    pub fn register_forward_pre_hook(
        &mut self,
        hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
    ) -> HookId {
        let id = self.next_id();
        self.before.push((id, Box::new(hook)));
        id
    }

    /// Adds a hook that gets the input and the output.
    pub fn register_forward_hook(
        &mut self,
        hook: impl Fn(&Tensor, &Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
    ) -> HookId {
        let id = self.next_id();
        self.after.push((id, Box::new(hook)));
        id
    }

    /// Takes a hook off.
    pub fn remove_hook(&mut self, id: HookId) {
        self.version.change_if(true);
        self.before.retain(|(own, _)| *own != id);
        self.after.retain(|(own, _)| *own != id);
    }

    fn next_id(&mut self) -> HookId {
        self.version.change_if(true);
        self.count += 1;
        HookId(self.count)
    }
}

impl<L: Module> Module for Hooked<L> {
    fn visit(&self, key: &str, visitor: &mut dyn FnMut(&str, Part)) {
        self.layer.visit(key, visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(PartMut)) {
        self.layer.visit_mut(visitor);
    }
}

impl<L: Layer> Layer for Hooked<L> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.version.watch();
        let mut input = input.clone();
        for (_, hook) in &self.before {
            input = hook(&input)?.unwrap_or(input);
        }
        let mut output = self.layer.forward(&input)?;
        for (_, hook) in &self.after {
            output = hook(&input, &output)?.unwrap_or(output);
        }
        Ok(output)
    }
}

impl<L: fmt::Debug> fmt::Debug for Hooked<L> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Hooked").field(&self.layer).finish()
    }
}
