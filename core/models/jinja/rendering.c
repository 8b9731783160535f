// Runs a template's tree.
#include "core/models/jinja/syntax.h"

typedef tn_jinja_node node;
typedef tn_jinja_value value;
typedef tn_jinja_dict scope;

enum { DEEPEST_CALL = 256 };

typedef struct {
  tn_jinja *jinja;
  scope *globals;
  tn_bytes printed;  // values of text
} renderer;

typedef enum { GOES_ON, BREAKS, CONTINUES } flow;

static value evaluate(renderer *self, scope *names, const node *expression);
static flow run(renderer *self, scope *names, const node *statement);

static bool is_sound(const renderer *self) { return self->jinja->status == TENSOR_OK; }

static bool holds(renderer *self, scope *names, const node *condition) {
  return tn_jinja_is_true(evaluate(self, names, condition));
}

// ---- Expressions ----

static value variable(renderer *self, scope *names, value name) {
  for (; names; names = names->outer) {
    const value *found = tn_jinja_find(self->jinja, names, name);
    if (found) return *found;
  }
  bool is_built_in = tn_jinja_spend(self->jinja, 64) && tn_jinja_builtin_named(tn_jinja_spell(name).text);
  return (value){.kind = is_built_in ? TN_JINJA_FUNCTION : TN_JINJA_UNDEFINED};
}

static value new_list(renderer *self, scope *names, const node *item) {
  int64_t count = 0;
  for (const node *each = item; each; each = each->next) count++;
  value *items, list = tn_jinja_list(self->jinja, count, &items);
  for (int64_t i = 0; item && i < list.count; i++, item = item->next) items[i] = evaluate(self, names, item);
  return list;
}

static value new_dict(renderer *self, scope *names, const node *keys) {
  value dict = tn_jinja_new_dict(self->jinja);
  for (const node *each = keys; each && is_sound(self); each = each->next->next) {
    value key = evaluate(self, names, each);
    tn_jinja_set(self->jinja, dict.dict, key, evaluate(self, names, each->next));
  }
  return dict;
}

static value new_namespace(renderer *self, scope *names, const node *keywords) {
  value made = tn_jinja_new_dict(self->jinja);
  for (const node *each = keywords; each && is_sound(self); each = each->next) {
    if (each->form != TN_JINJA_KEYWORD) return tn_jinja_fail(self->jinja, "it gives a namespace a value with no name");
    tn_jinja_set(self->jinja, made.dict, each->value, evaluate(self, names, each->parts[0]));
  }
  return (value){made.kind ? TN_JINJA_NAMESPACE : TN_JINJA_UNDEFINED, .dict = made.dict};
}

// What some statements print.
static value captured(renderer *self, scope *names, const node *statements) {
  size_t start = self->printed.bytes;
  if (run(self, names, statements) != GOES_ON)
    tn_jinja_fail(self->jinja, "it has a break or a continue outside a loop");
  tn_chars pieces = tn_after(tn_held_by(&self->printed), start);
  self->printed.bytes = start;
  if (!pieces.bytes) return TN_JINJA_WORD("");
  return tn_jinja_join(self->jinja, (const value *)pieces.at, (int64_t)(pieces.bytes / sizeof(value)),
                       TN_JINJA_WORD(""));
}

static value call_macro(renderer *self, scope *names, const node *macro, const node *arguments) {
  scope own = {.outer = self->globals};
  const node *parameter = macro->parts[0];
  for (const node *given = arguments; given && is_sound(self); given = given->next) {
    if (given->form == TN_JINJA_KEYWORD) {
      tn_jinja_set(self->jinja, &own, given->value, evaluate(self, names, given->parts[0]));
    } else if (parameter) {
      tn_jinja_set(self->jinja, &own, parameter->value, evaluate(self, names, given));
      parameter = parameter->next;
    } else {
      tn_jinja_fail(self->jinja, "it gives a macro too many arguments");
    }
  }
  for (; parameter && is_sound(self); parameter = parameter->next) {
    if (tn_jinja_find(self->jinja, &own, parameter->value)) continue;
    tn_jinja_set(self->jinja, &own, parameter->value, evaluate(self, &own, parameter->parts[0]));
  }
  return captured(self, &own, macro->parts[1]);
}

// Apart from evaluate, so that a recursion does not carry the room for the name.
__attribute__((noinline)) static value refuse(renderer *self, value name, const char *remark) {
  return tn_jinja_fail(self->jinja, "it uses \"%.60s\"%s", tn_jinja_spell(name).text, remark);
}

static value call(renderer *self, scope *names, const node *call) {
  const tn_jinja_builtin *builtin = call->builtin;
  if (!builtin) {
    if (tn_jinja_equal(self->jinja, call->value, TN_JINJA_WORD("namespace")))
      return new_namespace(self, names, call->parts[0]);
    value callee = variable(self, names, call->value);
    bool is_macro = callee.kind == TN_JINJA_FUNCTION && callee.macro;
    return is_macro ? call_macro(self, names, callee.macro, call->parts[0]) : refuse(self, call->value, "");
  }
  value arguments[TN_JINJA_MOST_ARGUMENTS] = {0};
  const node *each = call->parts[0];
  int count = 0;
  for (; each && count < builtin->most && each->form != TN_JINJA_KEYWORD; each = each->next)
    arguments[count++] = evaluate(self, names, each);
  if (each || count < builtin->least) return refuse(self, call->value, " with arguments that are not known");
  return is_sound(self) ? builtin->call(self->jinja, arguments, builtin->variant) : (value){0};
}

static value value_of(renderer *self, scope *names, const node *expression) {
  node *const *parts = expression->parts;
  switch (expression->form) {
    case TN_JINJA_LITERAL: return expression->value;
    case TN_JINJA_VARIABLE: return variable(self, names, expression->value);
    case TN_JINJA_MAKE_LIST: return new_list(self, names, parts[0]);
    case TN_JINJA_MAKE_DICT: return new_dict(self, names, parts[0]);
    case TN_JINJA_CHOOSE: return evaluate(self, names, parts[holds(self, names, parts[0]) ? 1 : 2]);
    case TN_JINJA_CALL: return call(self, names, expression);
    case TN_JINJA_CAPTURE: return captured(self, &(scope){.outer = names}, parts[0]);
    case TN_JINJA_AND:
    case TN_JINJA_OR: {
      value left = evaluate(self, names, parts[0]);
      return tn_jinja_is_true(left) == (expression->form == TN_JINJA_OR) ? left : evaluate(self, names, parts[1]);
    }
    default: return refuse(self, expression->value, "");
  }
}

// With no expression it gives undefined.
static value evaluate(renderer *self, scope *names, const node *expression) {
  if (!expression || !tn_jinja_enter(self->jinja, DEEPEST_CALL)) return (value){0};
  value result = value_of(self, names, expression);
  self->jinja->depth--;
  return is_sound(self) ? result : (value){0};
}

// ---- Loops ----

static void bind(renderer *self, scope *names, const node *variables, value item) {
  if (!variables->next) return tn_jinja_set(self->jinja, names, variables->value, item);
  value parts = tn_jinja_as_list(self->jinja, item);
  int64_t i = 0;
  for (; variables && i < parts.count; variables = variables->next)
    tn_jinja_set(self->jinja, names, variables->value, parts.items[i++]);
  if (variables || i < parts.count) tn_jinja_fail(self->jinja, "a loop's variables do not fit its items");
}

static value items_of(renderer *self, scope *names, const node *loop) {
  value all = tn_jinja_as_list(self->jinja, evaluate(self, names, loop->parts[1]));
  if (!loop->parts[3]) return all;
  value *items, kept = tn_jinja_list(self->jinja, all.count, &items);
  kept.count = 0;
  for (int64_t i = 0; i < all.count && is_sound(self); i++) {
    scope own = {.outer = names};
    bind(self, &own, loop->parts[0], all.items[i]);
    if (holds(self, &own, loop->parts[3])) items[kept.count++] = all.items[i];
  }
  return kept;
}

// One for the whole loop, which each turn changes, as Jinja's own is.
__attribute__((noinline)) static void describe_turn(tn_jinja *jinja, scope *loop, value list, int64_t i) {
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("index0"), tn_jinja_integer(i));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("first"), tn_jinja_bool(i == 0));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("last"), tn_jinja_bool(i + 1 == list.count));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("index"), tn_jinja_integer(i + 1));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("revindex"), tn_jinja_integer(list.count - i));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("revindex0"), tn_jinja_integer(list.count - i - 1));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("length"), tn_jinja_integer(list.count));
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("previtem"), i ? list.items[i - 1] : (value){0});
  tn_jinja_set(jinja, loop, TN_JINJA_WORD("nextitem"), i + 1 < list.count ? list.items[i + 1] : (value){0});
}

static void run_loop(renderer *self, scope *names, const node *loop) {
  value list = items_of(self, names, loop), turn = tn_jinja_new_dict(self->jinja);
  for (int64_t i = 0; i < list.count && is_sound(self); i++) {
    scope own = {.outer = names};
    describe_turn(self->jinja, turn.dict, list, i);
    bind(self, &own, loop->parts[0], list.items[i]);
    tn_jinja_set(self->jinja, &own, TN_JINJA_WORD("loop"), turn);
    if (run(self, &own, loop->parts[2]) == BREAKS) return;
  }
}

// ---- Statements ----

static void print(renderer *self, value printed) {
  value text = tn_jinja_as_text(self->jinja, printed);
  if (!tn_jinja_spend(self->jinja, 2 * sizeof text)) return;
  tn_append(&self->printed, &text, sizeof text);
  self->jinja->status = self->printed.status;
}

static void assign(renderer *self, scope *names, const node *set) {
  value owner = evaluate(self, names, set->parts[1]);
  if (set->parts[1] && owner.kind != TN_JINJA_NAMESPACE)
    tn_jinja_fail(self->jinja, "it sets an attribute of what is no namespace");
  tn_jinja_set(self->jinja, set->parts[1] ? owner.dict : names, set->value, evaluate(self, names, set->parts[0]));
}

static flow run_one(renderer *self, scope *names, const node *statement) {
  node *const *parts = statement->parts;
  switch (statement->form) {
    case TN_JINJA_IF: return run(self, names, parts[holds(self, names, parts[0]) ? 1 : 2]);
    case TN_JINJA_BREAK: return BREAKS;
    case TN_JINJA_CONTINUE: return CONTINUES;
    case TN_JINJA_FOR: run_loop(self, names, statement); break;
    case TN_JINJA_SET: assign(self, names, statement); break;
    case TN_JINJA_MACRO:
      if (names != self->globals) tn_jinja_fail(self->jinja, "it defines a macro in an inner scope");
      tn_jinja_set(self->jinja, names, statement->value, (value){TN_JINJA_FUNCTION, .macro = statement});
      break;
    default: print(self, evaluate(self, names, parts[0]));
  }
  return GOES_ON;
}

static flow run(renderer *self, scope *names, const node *statement) {
  flow outcome = GOES_ON;
  for (; statement && outcome == GOES_ON && tn_jinja_enter(self->jinja, DEEPEST_CALL); statement = statement->next) {
    outcome = run_one(self, names, statement);
    self->jinja->depth--;
  }
  return outcome;
}

value tn_jinja_render(tn_jinja *jinja, const node *tree, scope *variables) {
  renderer self = {jinja, .globals = variables};
  value text = captured(&self, variables, tree);
  tn_bytes_free(&self.printed);
  return text;
}
