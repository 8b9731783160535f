"""Writes a call of each function of the header, with arguments for arguments.h to choose: generate.py HEADER SOURCE."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from core.table import table

HANDLES = {
    "tensor_t *": "TENSORS",
    "tensor_scope_t *": "SCOPES",
    "tape_t *": "TAPES",
    "tensor_graph_t *": "GRAPHS",
    "tensor_function_t *": "FUNCTIONS",
    "tensor_optimizer_t *": "OPTIMIZERS",
    "tensor_generator_t *": "GENERATORS",
    "tensor_scaler_t *": "SCALERS",
    "tensor_file_t *": "FILES",
    "tensor_module_t *": "MODULES",
    "tensor_batches_t *": "BATCHES",
    "tensor_profile_t *": "PROFILES",
    "tensor_hook_t *": "HOOKS",
    "tensor_tokenizer_t *": "TOKENIZERS",
    "tensor_embedder_t *": "EMBEDDERS",
    "tensor_model_t *": "MODELS",
    "tensor_language_model_t *": "LANGUAGE_MODELS",
    "tensor_generation_t *": "GENERATIONS",
    "tensor_object_t *": "OBJECTS",
}
VALUES = {
    **dict.fromkeys(("int32_t", "uint32_t", "tensor_status"), "any_int32()"),
    **dict.fromkeys(("int64_t", "uint64_t", "size_t"), "any_int64()"),
    "char": "(char)choose(256)",
    "bool": "choose(2)",
    "double": "any_double()",
    "tensor_dtype_t": "any_dtype()",
    "tensor_device_t": "any_device()",
    "int64_t *": "any_shape()",
    "struct DLManagedTensorVersioned *": "any_versioned_dlpack()",
    "struct DLManagedTensor *": "any_legacy_dlpack()",
    "release": "is_wild() ? NULL : any_release",
    "tape_backward_function": "is_wild() ? NULL : any_backward",
    "tensor_progress_function": "NULL",  # one would outlast its sequence
    "tensor_body": "is_wild() ? NULL : any_body",
}
# What suits most calls, by the first pattern that a type and a name match.
USUAL = {
    r"tensor_t \* (ids|index|indices|coordinates|positions|repeats)": "usual_tensor(TENSOR_I64)",
    r"tensor_t \* target": "usual_tensor(choose(2) ? TENSOR_I64 : TENSOR_F32)",
    r"tensor_t \* (condition|\w*mask)": "usual_tensor(TENSOR_BOOL)",
    r"tensor_t \* \w+": "usual_tensor(TENSOR_F32)",
    r"int\d+_t (shape|\w*size)": "2",
    r"u?int\d+_t (\w*padding|axis|axes|offset|flags|version|shard_bytes|part|number|max_length)": "0",
    r"int\d+_t \w+": "1",
    r"double \w+": "0.5",
}
DLPACK = {"struct DLManagedTensorVersioned *": "", "struct DLManagedTensor *": "_legacy"}
WORDS = ["a", "b", "c", "lr", "momentum", "weight_decay", "amsgrad", "float32", "b.a"]
# Their results do not tell whether they have set the last error.
UNTELLING = ("tensor_stride", "tensor_cuda_device_count", "tensor_set_error")
# If one of a graph's steps fails, the writes of those before it stay.
RUN_GRAPHS = ("tensor_graph_run", "tensor_call", "tape_checkpoint")
# Their products are large enough for the pool's threads, whose caches of freed blocks would be counted as leaks.
ON_ONE_THREAD = (
    "tensor_generation_step",
    "tensor_generation_run",
    "tensor_language_model_logits",
    "tensor_embedder_embed",
)


def plain(type_name: str) -> str:
    return re.sub(r"\bconst ?", "", type_name).strip()


def is_length(type_name: str, name: str) -> bool:
    return type_name == "size_t" or bool(re.fullmatch(r"int\d+_t (rank|capacity|(\w+_)?count)", f"{type_name} {name}"))


def any_text(name: str, comment: str) -> str:
    if name in ("path", "source") or name.endswith("labels"):
        return f"any_{name.split('_')[-1]}()"
    if name == "file":
        return 'any_text("|||model.onnx|../a")'
    if name == "equation":
        return 'any_text("...|...,...|i...,i...->...|ij,jk,kl|ii")'
    choices = re.search(rf"`{name}` is one of ([^.]*)", comment)
    words = choices[1].split(", ") if choices else re.findall(r'"([\w ]+)"', comment) + WORDS
    return f'any_text("{"|".join(words)}")'


def any_value(type_name: str, name: str, comment: str) -> str:
    usual = next((value for pattern, value in USUAL.items() if re.fullmatch(pattern, f"{type_name} {name}")), None)
    value = (f"is_usual() ? {usual} : " if usual else "") + unusual_value(type_name, name, comment)
    is_optional = type_name == "tensor_t *" and re.search(rf"`{name}` is (optional|\S+ unless given)", comment)
    return f"choose(3) < 2 ? tensor_none() : {value}" if is_optional else value


def unusual_value(type_name: str, name: str, comment: str) -> str:
    if type_name in HANDLES:
        return f"any_handle({HANDLES[type_name]})"
    if type_name == "char *":
        return any_text(name, comment)
    if type_name not in VALUES:
        sys.exit(f"tests/hardening/generate.py has no way to choose a {type_name}, as {name} is")
    return VALUES[type_name]


class Call:
    def __init__(self, comment: str, returned: str, name: str, listed: str):
        self.comment, self.returned, self.name = " ".join(comment.replace("\n *", " ").split()), plain(returned), name
        listed = re.sub(r"void \(\*(\w+)\)\(void \*\w*\)", r"release \1", " ".join(listed.split()))
        self.parameters = [(kind.strip(), name) for kind, name in re.findall(r"([\w *]+?)\b(\w+)(?:, |$)", listed)]
        self.lengths: list[str] = []
        self.afterwards: list[str] = []

    def is_array(self, place: int) -> bool:
        declared = self.parameters[place][0]
        if declared == "const char *":
            return [kind for kind, _ in self.parameters[place + 1 : place + 2]] == ["size_t"]
        return declared.endswith("*") and plain(declared) not in (*HANDLES, *DLPACK)

    def array(self, place: int) -> Iterator[str]:
        """It is as long as the next length says or, if none follows, as the longest before it."""
        declared, name = self.parameters[place]
        length = "1"
        for earlier in self.lengths:
            length = f"({earlier} > {length} ? {earlier} : {length})"
        if following := [each for each in self.parameters[place:] if is_length(*each)]:
            kind, length = following[0]
            if length not in self.lengths:
                self.lengths.append(length)
                value = "any_room()" if length == "capacity" else "is_usual() ? 1 : any_length()"
                yield f"{kind} {length} = {'any_bytes()' if kind == 'size_t' else value};"
            if kind == "size_t":
                length = f"({length} > INT64_MAX ? INT64_MAX : {length})"
        if name == "items":
            length = f"4 * (int64_t){length}"  # an item of an index is four numbers
        item = plain(declared).removesuffix("*").strip().replace("void", "char")
        yield f"{item} *{name} = any_array({length}, sizeof({item}));"
        each = f"for (int64_t at = 0; {name} && at < (int64_t){length}; at++)"
        if declared == "tensor_t **":
            self.afterwards.append(f"{each} if (!failed) keep_handle(TENSORS, {name}[at]);")
        elif name == "text_lengths":
            yield f"{each} {name}[at] = texts && texts[at] ? strlen(texts[at]) : 0;"
        elif "const" in declared:
            yield f"{each} {name}[at] = {any_value(item, name, self.comment)};"

    def arguments(self) -> Iterator[str]:
        for i, (declared, name) in enumerate(self.parameters):
            if declared == "void *" and name in ("data", "context"):
                yield f"void *{name} = any_{name}();"
            elif self.is_array(i):
                yield from self.array(i)
            elif name not in self.lengths:
                held_as = "__auto_type" if declared == "release" else plain(declared)
                yield f"{held_as} {name} = {any_value(plain(declared), name, self.comment)};"

    def body(self) -> Iterator[str]:
        yield from self.arguments()
        passed = [f"({kind}){name}" if kind.endswith("*") else name for kind, name in self.parameters]
        call = f"{self.name}({', '.join(passed)})"
        yield from ["tensor_set_num_threads(1);"] * (self.name in ON_ONE_THREAD)
        yield "begin_call();"
        if self.returned == "void" or self.name in UNTELLING:
            yield f"{call}, end_call(UNTOLD);"
            return
        failure = "!outcome" if "*" in self.returned else "outcome" if "status" in self.returned else "outcome == -1"
        yield f"__auto_type outcome = {call};"
        yield f"bool failed = {failure};"
        yield f"end_call(failed ? {'STOPPED' if self.name in RUN_GRAPHS else 'FAILED'} : SUCCEEDED);"
        yield from self.afterwards
        if self.returned in HANDLES:
            yield f"keep_handle({HANDLES[self.returned]}, outcome);"
        if (form := DLPACK.get(self.returned)) is not None:
            yield f"tensor_t *imported = tensor_from_dlpack{form}(outcome);"
            yield f"imported ? keep_handle(TENSORS, imported) : tensor_delete_dlpack{form}(outcome);"


def calls(header: str) -> Iterator[Call]:
    """The forms of an operation share one comment."""
    comment = ""
    for text, *declared in re.findall(
        r"^/\*\*(.*?)\*/|^(\w[\w ]*[ *])((?:tensor|tape)_\w+)\((.*?)\);", header, re.M | re.S
    ):
        comment = text or comment
        if not text:
            yield Call(comment, *declared)


def source(all_calls: list[Call]) -> Iterator[str]:
    yield f"// {table.BANNER}"
    yield "#include <string.h>"
    yield '#include "tests/hardening/arguments.h"'
    for call in all_calls:
        yield from (f"static void call_{call.name}(void) {{", *(f"  {line}" for line in call.body()), "}")
    yield "const exported_function exports[] = {"
    for call in all_calls:
        frees = call.name.endswith(("_release", "scope_close"))
        yield f'    {{"{call.name}", call_{call.name}, {str(frees).lower()}}},'
    yield f"}};\nconst int export_count = {len(all_calls)};"


if __name__ == "__main__":
    table.write(sys.argv[2], source(list(calls(Path(sys.argv[1]).read_text()))))
