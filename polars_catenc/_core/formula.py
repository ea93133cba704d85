"""Arithmetic that is written once and runs on NumPy arrays, Polars expressions and SQL terms.

A formula uses ordinary operators and the functions here. Null is NaN in NumPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

# An array, an expression, a Term or a plain number. They share operators but no static type.
type Value = Any

_INT8_ZERO, _INT8_ONE = pl.lit(0, pl.Int8), pl.lit(1, pl.Int8)

# SQL operator precedence, from lowest to highest.
OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(7)


def _make_operator(symbol: str, precedence: int, reflected: bool = False) -> Callable[[Term, Value], Term]:
    def apply_operator(self: Term, other: Value) -> Term:
        left, right = (to_term(other), self) if reflected else (self, to_term(other))
        if symbol == "/" and (reflected or isinstance(other, Term)):
            right = call_function("NULLIF", right, 0)  # engines disagree on division by zero
        # The right operand is parenthesized at equal precedence too: float operations are not associative.
        left_sql = left.format_operand(precedence + (precedence == COMPARISON))
        return Term(f"{left_sql} {symbol} {right.format_operand(precedence + 1)}", precedence)

    return apply_operator


class Term:
    """A SQL expression with the same meaning in every dialect."""

    def __init__(self, sql: str, precedence: int = ATOM) -> None:
        self.sql = sql
        self.precedence = precedence

    def __str__(self) -> str:
        return self.sql

    def format_operand(self, min_precedence: int) -> str:
        """The SQL, in parentheses if its precedence is below `min_precedence`."""
        return self.sql if self.precedence >= min_precedence else f"({self.sql})"

    def __invert__(self) -> Term:
        return Term(f"NOT {self.format_operand(ATOM)}", NOT)

    def __abs__(self) -> Term:
        return call_function("ABS", self)

    __add__, __radd__ = _make_operator("+", SUM), _make_operator("+", SUM, True)
    __sub__, __rsub__ = _make_operator("-", SUM), _make_operator("-", SUM, True)
    __mul__, __rmul__ = _make_operator("*", PRODUCT), _make_operator("*", PRODUCT, True)
    __truediv__, __rtruediv__ = _make_operator("/", PRODUCT), _make_operator("/", PRODUCT, True)
    __mod__ = _make_operator("%", PRODUCT)
    __lt__, __le__ = _make_operator("<", COMPARISON), _make_operator("<=", COMPARISON)
    __gt__, __ge__ = _make_operator(">", COMPARISON), _make_operator(">=", COMPARISON)
    __eq__ = _make_operator("=", COMPARISON)  # type: ignore[assignment]
    __ne__ = _make_operator("<>", COMPARISON)  # type: ignore[assignment]
    __and__, __or__ = _make_operator("AND", AND), _make_operator("OR", OR)


def to_term(value: Value) -> Term:
    """A Term, number, Boolean or None as SQL. Text needs a dialect to quote it."""
    if isinstance(value, Term):
        return value
    if value is None:
        return Term("NULL")
    if isinstance(value, bool):
        return Term("TRUE" if value else "FALSE")
    if isinstance(value, float):
        digits = repr(float(value))
        # The exponent makes it a double: DuckDB and Spark read 0.1 as a decimal.
        return Term(digits if "e" in digits else f"{digits.removesuffix('.0')}e0")
    return Term(f"{value:d}")


def call_function(function: str, *arguments: Value) -> Term:
    return Term(f"{function}({', '.join(to_term(argument).sql for argument in arguments)})")


def where(condition: Value, then: Value, otherwise: Value) -> Value:
    """`then` where the condition holds, and `otherwise` where it is false or null."""
    if type(condition) is bool and type(then) is type(otherwise) is float:
        return then if condition else otherwise  # np.where takes 2 µs on scalars
    if isinstance(condition, Term):
        otherwise_sql = to_term(otherwise).sql
        if isinstance(otherwise, _Case):
            return _Case(f"CASE WHEN {condition} THEN {to_term(then)} {otherwise_sql.removeprefix('CASE ')}")
        else_clause = "END" if otherwise is None else f"ELSE {otherwise_sql} END"
        return _Case(f"CASE WHEN {condition} THEN {to_term(then)} {else_clause}")
    if isinstance(condition, pl.Expr):
        return pl.when(condition).then(then).otherwise(otherwise)
    return np.where(condition, np.nan if then is None else then, np.nan if otherwise is None else otherwise)


class _Case(Term):
    """A searched CASE, which a further `where` extends instead of nesting."""


def to_indicator(condition: Value) -> Value:
    """1 where a condition that is never null holds, else 0."""
    if isinstance(condition, Term):
        return where(condition, 1, 0)
    if isinstance(condition, pl.Expr):
        return where(condition, _INT8_ONE, _INT8_ZERO)  # five times as fast as a cast
    return condition.view(np.int8)


def is_null(value: Value) -> Value:
    if isinstance(value, Term):
        return Term(f"{value.format_operand(SUM)} IS NULL", COMPARISON)
    return value.is_null() if isinstance(value, pl.Expr) else np.isnan(value)


def indicate_not_null(value: Value) -> Value:
    """1.0 where `value` is not null, else 0.0."""
    null_mask = is_null(value)
    if isinstance(null_mask, np.ndarray) and not null_mask.any():
        return np.broadcast_to(1.0, null_mask.shape)
    return where(null_mask, 0.0, 1.0)


def fill_null(value: Value, default: Value) -> Value:
    if isinstance(value, Term):
        return call_function("COALESCE", value, default)
    if isinstance(value, pl.Expr):
        return value.fill_null(default)
    null_mask = np.isnan(value)
    return where(null_mask, default, value) if null_mask.any() else value


def ln(value: Value) -> Value:
    """The natural logarithm. At zero and below it is null or not finite, and does not raise."""
    if isinstance(value, Term):
        return call_function("LN", call_function("NULLIF", call_function("GREATEST", value, 0), 0))
    return np.log(value)


def floor(value: Value) -> Value:
    return call_function("FLOOR", value) if isinstance(value, Term) else np.floor(value)


def round_significant(value: Value, digits: int) -> Value:
    exponent = digits - 1 - floor(ln(abs(value)) / float(np.log(10)))
    scale = call_function("POWER", 10.0, exponent) if isinstance(value, Term) else 10.0**exponent
    return where(abs(value) < 1e-280, 0.0, floor(value * scale + 0.5) / scale)
