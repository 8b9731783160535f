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


def expression(node: ast.expr, owner: str, **variables: str) -> str:
    """A name is one of the variables, or else a key of the hash `owner`."""
    if isinstance(node, ast.Tuple):
        return f"[{', '.join(expression(each, owner) for each in node.elts)}]"
    if isinstance(node, ast.Constant):
        return str(int(node.value)) if isinstance(node.value, bool) else ast.unparse(node)
    words = OPERATORS | variables
    return re.sub(r"\w+", lambda word: words.get(word[0], f"{owner}{{{word[0]}}}"), ast.unparse(node))


def called(call: Call, owner: str, **variables: str) -> str:
    listed = [
        f"{each.name} => " * (each.default is not None) + expression(call.given[each.name], owner, **variables)
        for each in call.op.arguments
        if each.name in call.given
    ]
    return f"Tenuto::{call.op.name}( {', '.join(listed)} )"


def taken(name: str, arguments: tuple[Argument, ...]) -> str:
    defaults = ", ".join(f"{each.name} => {default(each)}" for each in arguments if each.default is not None)
    required = [each.name for each in arguments if each.default is None]
    return f"Tenuto::Native::arguments( '{name}', {required}, [{defaults}], @arguments )"


def other_parts(layer: Layer) -> Iterator[str]:
    """The pairs for its children, and for a recurrent layer's weights."""
    for child in layer.children:
        listed = [expression(each, "$parts") for each in child.required]
        listed += [f"{name} => {expression(each, '$parts')}" for name, each in child.optional.items()]
        yield f"{child.name} => Tenuto::NN::{child.kind}->new( {', '.join(listed)} )"
    if layer.recurrent_weights:
        sizes = ", ".join(expression(each, "$parts") for each in layer.recurrent_weights)
        yield f"Tenuto::NN::Weights::recurrent( {sizes} )"


def forward(layer: Layer) -> Iterator[str]:
    kinds = ", ".join(f"{each.name} => '{each.kind}'" for each in layer.children)
    weights = f"Tenuto::NN::Weights::of_parts( $self, {kinds} )" if kinds else "[ @$self{ @{ $self->{_keys} } } ]"
    if len(layer.inputs) > 1:
        variables = {each.name: f"$given{{{each.name}}}" for each in layer.inputs}
        yield "    sub forward ( $self, @arguments ) {"
        yield f"        my %given = {taken(layer.forward.op.name, layer.inputs)};"
        yield f"        return {called(layer.forward, '$self->', weights=weights, **variables)};"
        return
    yield "    sub forward ( $self, $input ) {"
    if layer.variant:
        switch = layer.variant.switch
        is_set = f"$self->{{{switch.name}}}"
        is_set = f"( {is_set} // {default(switch)} ) ne {default(switch)}" if switch.choices else is_set
        yield f"        return {called(layer.variant.call, '$self->', input='$input')} if {is_set};"
    yield f"        my $output = {called(layer.forward, '$self->', input='$input')};"
    if layer.counter:
        yield f"        $self->{{{layer.counter}}} += 1 if $self->{{training}} && defined $self->{{{layer.counter}}};"
    yield "        return $output;"


def package(layer: Layer) -> Iterator[str]:
    yield f"package Tenuto::NN::{layer.name} {{\n    use parent 'Tenuto::NN::Module';\n"
    yield "    sub new ( $class, @arguments ) {"
    yield f"        my %parts = {taken(layer.name, layer.arguments)};"
    for held in layer.tensors:
        value = called(held.initializer, "$parts") + "->requires_grad_" * held.is_parameter
        condition = " && ".join(f"$parts{{{each}}}" for each in held.switches)
        yield f"        $parts{{{held.name}}} = {f'{condition} ? {value} : undef' if condition else value};"
    kept = " ".join([each.name for each in layer.settings] + [each.name for each in layer.tensors])
    parts = [f"%parts{{qw({kept})}}"] * bool(kept) + list(other_parts(layer))
    yield f"        return $class->SUPER::new( {', '.join(parts)} );\n    }}\n"
    yield from forward(layer)
    yield "    }\n}\n"


def shown(arguments: tuple[Argument, ...]) -> str:
    return ", ".join(
        f"${each.name}" if each.default is None else f"{each.name} => {default(each)}" for each in arguments
    )


def manual_entry(layer: Layer) -> Iterator[str]:
    notes = [f"It applies C<{layer.forward.op.name}>.", layer.forward.op.doc]
    notes += [f"Its tensors are {', '.join(f'C<{each.name}>' for each in layer.tensors)}."] * bool(layer.tensors)
    yield f"=head2 {layer.name}\n\n    {layer.name}({shown(layer.arguments)})"
    yield from [f"    $layer->({shown(layer.inputs)})"] * (len(layer.inputs) > 1)
    yield f"\n{' '.join(notes)}\n"


def module(described: list[Layer]) -> Iterator[str]:
    yield f"# {table.BANNER}\npackage Tenuto::NN::Layers;\n"
    yield "use v5.26;\nuse warnings;\nuse experimental 'signatures';\n\nuse Tenuto ();\nuse Tenuto::NN::Weights ();\n"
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
