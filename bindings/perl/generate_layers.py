"""Writes the classes of Tenuto::NN that layers.toml describes, and their manual: generate_layers.py MODULE."""

import ast
import re
import sys
from collections.abc import Iterator

from bindings import layers
from bindings.layers import Call, Layer
from bindings.perl.generate import default
from core.table import table
from core.table.table import Argument

OPERATORS = {"or": "||", "not": "!"}


def expression(node: ast.expr, owner: str, variables: tuple[Argument, ...] = ()) -> str:
    """A name is one of the variables, or a key of the hash `owner`."""
    if isinstance(node, ast.Tuple):
        return f"[{', '.join(expression(each, owner) for each in node.elts)}]"
    if isinstance(node, ast.Constant):
        return ast.unparse(node)
    words = OPERATORS | {each.name: f"${each.name}" for each in variables}
    return re.sub(r"\w+", lambda word: words.get(word[0], f"{owner}{{{word[0]}}}"), ast.unparse(node))


def called(call: Call, owner: str, variables: tuple[Argument, ...] = ()) -> str:
    listed = [
        f"{each.name} => " * (each.default is not None) + expression(call.given[each.name], owner, variables)
        for each in call.op.arguments
        if each.name in call.given
    ]
    return f"Tenuto::{call.op.name}( {', '.join(listed)} )"


def package(layer: Layer) -> Iterator[str]:
    defaults = ", ".join(f"{each.name} => {default(each)}" for each in layer.optional)
    required = [each.name for each in layer.required]
    yield f"package Tenuto::NN::{layer.name} {{\n    use parent 'Tenuto::NN::Module';\n"
    yield "    sub new ( $class, @arguments ) {"
    yield f"        my %parts = Tenuto::Native::arguments( '{layer.name}', {required}, [{defaults}], @arguments );"
    for held in layer.tensors:
        value = called(held.initializer, "$parts") + "->requires_grad_" * held.is_parameter
        condition = " && ".join(f"$parts{{{each}}}" for each in held.switches)
        yield f"        $parts{{{held.name}}} = {f'{condition} ? {value} : undef' if condition else value};"
    kept = " ".join([each.name for each in layer.settings] + [each.name for each in layer.tensors])
    yield (
        f"        return $class->SUPER::new( %parts{{qw({kept})}} );" if kept else "        return $class->SUPER::new;"
    )
    inputs = ", ".join(f"${each.name}" + " = undef" * bool(each.default) for each in layer.inputs)
    yield f"    }}\n\n    sub forward ( $self, {inputs} ) {{"
    if layer.variant:
        switch = layer.variant.switch
        is_set = f"$self->{{{switch.name}}}"
        is_set = f"( {is_set} // {default(switch)} ) ne {default(switch)}" if switch.choices else is_set
        yield f"        return {called(layer.variant.call, '$self->', layer.inputs)} if {is_set};"
    yield f"        my $output = {called(layer.forward, '$self->', layer.inputs)};"
    if layer.counter:
        yield f"        $self->{{{layer.counter}}} += 1 if $self->{{training}} && defined $self->{{{layer.counter}}};"
    yield "        return $output;\n    }\n}\n"


def manual_entry(layer: Layer) -> Iterator[str]:
    listed = [f"${each.name}" for each in layer.required] + [
        f"{each.name} => {default(each)}" for each in layer.optional
    ]
    tensors = f" Its tensors are {', '.join(f'C<{each.name}>' for each in layer.tensors)}." * bool(layer.tensors)
    more = ", ".join(f"C<${each.name}>" for each in layer.inputs[1:])
    more = more and f" After the input, C<forward> takes {more}."
    yield f"=head2 {layer.name}\n\n    {layer.name}({', '.join(listed)})\n"
    yield f"It applies C<{layer.forward.op.name}>. {layer.forward.op.doc}{tensors}{more}\n"


def module(described: list[Layer]) -> Iterator[str]:
    yield f"# {table.BANNER}\npackage Tenuto::NN::Layers;\n"
    yield "use v5.26;\nuse warnings;\nuse experimental 'signatures';\n\nuse Tenuto ();\n"
    yield f"sub names () {{ return qw({' '.join(layer.name for layer in described)}) }}\n"
    for layer in described:
        yield from package(layer)
    yield "1;\n\n__END__\n\n=head1 NAME\n\nTenuto::NN::Layers - the layers of L<Tenuto::NN>, with their defaults\n"
    yield "=head1 LAYERS\n"
    for layer in sorted(described, key=lambda each: each.name):
        yield from manual_entry(layer)
    yield "=cut"


if __name__ == "__main__":
    table.write(sys.argv[1], module(layers.load()))
