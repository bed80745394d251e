"""Random edits of a sum. Their constants are only sized to the data: tuning does the rest."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, combinations
from random import Random

import numpy as np

from deap_gpso.regression.operators import Operator
from deap_gpso.regression.search.scoring import Scorer
from deap_gpso.regression.search.terms import (
    GROUP,
    ONE,
    Factors,
    Put,
    Sum,
    Term,
    call,
    scaled,
    sums_in,
)
from deap_gpso.regression.types import Floats

_SIZING_ROWS = 64
_NEARLY_TIED = 1.3  # the ratio of two coefficients that are tried as one
_KINKED = {"min", "max", "abs"}
_POWERS = (1.0, -1.0, -1.0, -1.0, 0.5, 0.5, -0.5, -0.5, 2.0, -2.0)


class Editor:
    """Draws edits and factors.

    Args:
        scorer: Gives the language and the rows.
        rng: The source of every draw.
        columns: The names to draw from. A name that is repeated is drawn more often.
        calls: The functions to draw from.
    """

    def __init__(
        self, scorer: Scorer, rng: Random, columns: Sequence[str], calls: Sequence[Operator]
    ) -> None:
        self._scorer, self._rng, self._columns = scorer, rng, columns
        self._rows = scorer.table[:, :_SIZING_ROWS].copy()
        language = scorer.language
        self._powers = [power for power in _POWERS if power in language.exponents]
        self._calls = calls
        self._call_odds = list(
            accumulate(
                math.exp(-entry.cost / 8) * (0.25 if entry.name in _KINKED else 1)
                for entry in self._calls
            )
        )
        self._products: list[Factors] = []
        self._growths: dict[Callable[[Sum], Sum], float] = {
            self._add_term: 3.0,
            self._multiply_by_bracket: 3.0,
            self._multiply_by_factor: 2.5 if calls else 0.3,
            self._absorb: 2.0,
            self._wrap: 1.0,
            self._shift_column: 1.0,
            self._shift_function: 1.5 if calls else 0.0,
            self._swap_function: 1.0,
            self._replace_factor: 1.0,
        }

    def grow(self, terms: Sum) -> Sum:
        """Return the sum with a part added or exchanged, not yet simplified."""
        (edit,) = self._rng.choices(list(self._growths), list(self._growths.values()))
        self._products = _inner_products(terms)
        terms = edit(terms or ONE)
        return self._add_term(terms) if self._rng.random() < 0.12 else terms

    def shrink(self, terms: Sum) -> Sum:
        """Return the sum without a term, a factor or a function, or with other brackets."""
        rng = self._rng
        if rng.random() < 0.3 and (forms := list(regroupings(terms))):
            return rng.choice(forms)
        (factors, coefficient), put = self._term_in(terms or ONE)
        if not factors or rng.random() < 0.4:
            return put(())
        index = rng.randrange(len(factors))
        (_, arguments), exponent = factors[index]
        kept: Factors = ()
        if arguments and rng.random() < 0.5:
            kept = call(GROUP, rng.choice(arguments), exponent=math.copysign(1, exponent))
        return put(
            self._like((factors, coefficient), factors[:index] + kept + factors[index + 1 :])
        )

    def factor(self) -> Factors:
        """Return a product of columns, or a function of one."""
        rng = self._rng
        if not self._calls or rng.random() < 0.3:
            return self._monomial()
        argument: Sum = ((self._monomial(), 1.0),)
        if rng.random() < 0.15:
            argument = (self._column(), 1.0), (self._column(), rng.choice((-1.0, -1.0, 1.0)))
        factors = self._function_of(argument)
        return call(GROUP, ((factors, 1.0),), exponent=rng.choice([1.0] * 25 + self._powers))

    def _add_term(self, terms: Sum) -> Sum:
        rng = self._rng
        places = list(sums_in(terms))
        inner, put = rng.choice(places + places[1:])
        kind, sibling = rng.random(), rng.choice(inner)[0]
        factors = () if kind < 0.2 else self._monomial() if kind < 0.7 else self._any_factor(terms)
        if factors and rng.random() < 0.5:
            factors += sibling
        share = rng.choice((-1, 1)) * 10 ** rng.uniform(-1.5, -0.3)
        return put((*inner, (factors, share * self._size(inner) / self._size(((factors, 1.0),)))))

    def _multiply_by_bracket(self, terms: Sum) -> Sum:
        rng = self._rng
        factors = self._monomial() if rng.random() < 0.65 else self._any_factor(terms)
        sizes = np.abs(self._values(((factors, 1.0),)))
        kind = rng.random()
        if kind < 0.45:
            inner = *ONE, (factors, 10 ** rng.uniform(-1, 1) / float(sizes.mean()))
        elif kind < 0.85:
            inner = *ONE, (factors, -rng.uniform(0.1, 0.7) / float(sizes.max()))
        else:
            inner = ((), -1.0), (factors, rng.uniform(1.5, 4) / float(sizes.min()))
        return self._multiply(terms, call(GROUP, inner, exponent=rng.choice(self._powers)))

    def _multiply_by_factor(self, terms: Sum) -> Sum:
        return self._multiply(terms, self._any_factor(terms))

    def _multiply(self, terms: Sum, factors: Factors) -> Sum:
        part, put = self._part_of(terms)
        return put(((call(GROUP, part) + factors, 1 / self._size(((factors, 1.0),))),))

    def _absorb(self, terms: Sum) -> Sum:
        """Read a + b as the start of the series of a·(1 + b/pa)ᵖ, or of a·exp(b/a)."""
        rng = self._rng
        places = [(inner, put) for inner, put in sums_in(terms) if len(inner) > 1]
        if not places:
            return self._multiply_by_bracket(terms)
        inner, put = rng.choice(places)
        (host,) = rng.choices(inner, [self._size((term,)) ** 2 for term in inner])
        others = [term for term in inner if term is not host]
        taken = [term for term in others if rng.random() < 0.8] or others
        inverse = tuple([(base, -exponent) for base, exponent in host[0]])
        ratio = tuple([(factors + inverse, size / host[1]) for factors, size in taken])
        if any(entry.name == "exp" for entry in self._calls) and rng.random() < 0.2:
            factor = call("exp", ratio)
        else:
            power = rng.choice(self._powers[1:] or self._powers)
            lowest = float((self._values(ratio) / power).min())
            shrunk = scaled(ratio, min(1, 0.7 / -lowest if lowest < 0 else 1) / power)
            factor = call(GROUP, ONE + shrunk, exponent=power)
        return put(((host[0] + factor, host[1]), *[term for term in others if term not in taken]))

    def _wrap(self, terms: Sum) -> Sum:
        part, put = self._part_of(terms)
        old = call(GROUP, part)
        if self._calls and self._rng.random() < 0.7:
            return put(self._like((old, 1.0), self._function_of(part)))
        return put(
            self._like((old, 1.0), call(GROUP, part, exponent=self._rng.choice(self._powers)))
        )

    def _shift_column(self, terms: Sum) -> Sum:
        """Put a column plus a constant, or plus another column, in the place of a column."""
        rng = self._rng
        (factors, coefficient), put = self._term_in(terms)
        name = rng.choice([base[0] for base, _ in factors if not base[1]] or self._columns)
        column, other = ((call(name), 1.0),), self._column() if rng.random() < 0.6 else ()
        share = rng.choice((-1, -1, 1)) * rng.uniform(0.1, 1)
        inner = *column, (other, share * self._size(column) / self._size(((other, 1.0),)))
        rest = tuple([factor for factor in factors if factor[0][0] != name])
        new = rest + call(GROUP, inner, exponent=rng.choice([*self._powers, 2.0]))
        return put(self._like((factors, coefficient), new))

    def _shift_function(self, terms: Sum) -> Sum:
        """Put a function plus a constant, or plus its reciprocal, in the place of the function."""
        rng = self._rng
        for _ in range(4):
            (factors, coefficient), put = self._term_in(terms)
            if calls := [factor for factor in factors if factor[0][1] and factor[0][0] != GROUP]:
                break
        else:
            return self._multiply_by_factor(terms)
        base, exponent = old = rng.choice(calls)
        sign = rng.choice((1.0, -1.0)) if base[0] == "exp" else 1.0
        other = ((base, -sign),) if base[0] == "exp" and rng.random() < 0.2 else ()
        inner = (((base, sign),), 1.0), (other, rng.choice((-1.0, -1.0, 1.0, 1.0, 2.0, -0.5)))
        power = exponent * sign if rng.random() < 0.7 else rng.choice(self._powers)
        rest = tuple([factor for factor in factors if factor is not old])
        return put(self._like((factors, coefficient), rest + call(GROUP, inner, exponent=power)))

    def _swap_function(self, terms: Sum) -> Sum:
        rng = self._rng
        (factors, coefficient), put = self._term_in(terms)
        if not factors:
            return self._add_term(terms)
        index = rng.randrange(len(factors))
        (name, arguments), _ = factors[index]
        inner = arguments[0] if arguments else ((call(name), 1.0),)
        kind = rng.random()
        if self._calls and kind < 0.5:
            varying = tuple([term for term in inner if term[0]])
            new = self._function_of(rng.choice((inner, varying)))
        elif name in ("sin", "cos") and kind < 0.8:
            new = call(rng.choice(("sin", "cos")), scaled(inner, rng.choice((0.5, 1, 2))))
        else:
            new = call(name, *arguments, exponent=rng.choice(self._powers))
        return put(self._like((factors, coefficient), factors[:index] + new + factors[index + 1 :]))

    def _replace_factor(self, terms: Sum) -> Sum:
        rng = self._rng
        grow = rng.choice((self._multiply_by_bracket, self._multiply_by_factor, self._add_term))
        return grow(self._scorer.language.simplify(self.shrink(terms)) or ONE)

    def _any_factor(self, terms: Sum) -> Factors:
        """Return a new factor, or now and then one that the sum has already."""
        rng = self._rng
        bases = [base for inner, _ in sums_in(terms) for term in inner for base, _ in term[0]]
        if (calls := [base for base in bases if base[1]]) and rng.random() < 0.15:
            return ((rng.choice(calls), rng.choice(self._powers)),)
        return self.factor()

    def _function_of(self, argument: Sum) -> Factors:
        (entry,) = self._rng.choices(self._calls, cum_weights=self._call_odds)
        arguments = [self._sized_for(entry, argument)]
        if entry.arity == 2:
            other = self._monomial() if self._rng.random() < 0.6 else ()
            size = self._size(arguments[0]) / self._size(((other, 1.0),))
            arguments.append(
                ((other, self._rng.choice((1.0, size * self._rng.uniform(0.3, 1.3)))),)
            )
        return call(entry.name, *arguments)

    def _sized_for(self, entry: Operator, argument: Sum) -> Sum:
        """Scale an argument to where the function bends, or by a round number if that is near."""
        rng, values = self._rng, self._values(argument)
        low, high = float(values.min()), float(values.max())
        mean, spread = float(values.mean()), float(values.std())
        if entry.name in ("asin", "acos"):
            return scaled(argument, rng.uniform(0.5, 0.9) / max(high, -low))
        if entry.name == "log":
            shift = (
                0.0
                if low > 0 and rng.random() < 0.6
                else spread * rng.uniform(0.1, 1) - min(low, 0)
            )
            return (*argument, ((), shift))
        is_wave = entry.name in ("sin", "cos")
        plain = rng.choice((1, 1, 1, 1, 2, 0.5, math.pi, math.tau) if is_wave else (1, -1, -1))
        if 0.1 < abs(plain) * spread < (12 if is_wave else 3) and rng.random() < 0.65:
            return scaled(argument, plain)
        factor = rng.choice((-1, 1)) * 10 ** rng.uniform(-0.6, 0.7 if is_wave else 0.2) / spread
        if rng.random() < 0.3 or abs(mean) > 10 * spread:
            return scaled((*argument, ((), -mean - spread * rng.gauss(0, 0.7))), factor)
        return scaled(argument, factor)

    def _monomial(self) -> Factors:
        rng, factors = self._rng, self._column()
        if self._products and rng.random() < 0.3:
            product = ((rng.choice(self._products), 1.0),)
            return call(GROUP, product, exponent=rng.choice((1.0, 1.0, 2.0, min(self._powers[:2]))))
        while rng.random() < 0.45:
            (((name, _), _),) = self._column()
            factors += call(name, exponent=rng.choice((1.0, min(self._powers[:2]))))
        if rng.random() < 0.25:
            return call(GROUP, ((factors, 1.0),), exponent=rng.choice([*self._powers, 2.0, 2.0]))
        return factors

    def _column(self) -> Factors:
        return call(self._rng.choice(self._columns))

    def _term_in(self, terms: Sum) -> tuple[Term, Put]:
        places = [(inner, put, i) for inner, put in sums_in(terms) for i in range(len(inner))]
        inner, put, index = self._rng.choice(places)
        return inner[index], lambda new: put(inner[:index] + new + inner[index + 1 :])

    def _part_of(self, terms: Sum) -> tuple[Sum, Put]:
        """Return one term, or most terms of one sum."""
        rng = self._rng
        if rng.random() < 0.45:
            term, put_term = self._term_in(terms)
            return (term,), put_term
        inner, put = rng.choice([(terms, tuple), *sums_in(terms)])
        part = tuple([term for term in inner if rng.random() < (0.9 if term[0] else 0.5)]) or inner
        return part, lambda new: put(new + tuple([term for term in inner if term not in part]))

    def _like(self, old: Term, factors: Factors) -> Sum:
        """Return a term of new factors that is as large as an old one."""
        size = self._size((old,)) / self._size(((factors, 1.0),))
        return ((factors, math.copysign(size, old[1])),)

    def _values(self, terms: Sum) -> Floats:
        return self._scorer.values(terms, self._rows)

    def _size(self, terms: Sum) -> float:
        return float(np.abs(self._values(terms)).sum()) / _SIZING_ROWS or 1.0


def _inner_products(terms: Sum) -> list[Factors]:
    """Return the products of columns inside brackets and functions, with whole exponents.

    One that a formula uses once, such as a dimensionless ratio, it is likely to need again.
    """
    products = []
    for inner, _ in list(sums_in(terms))[1:]:
        for factors, _ in inner:
            if powers := [(base, power) for base, power in factors if not base[1]]:
                unit = max(abs(power) for _, power in powers)
                products.append(tuple([(base, float(round(p / unit))) for base, p in powers]))
    return products


def regroupings(terms: Sum) -> Iterator[Sum]:
    """Yield the equal sums with a bracket opened, a shared factor taken out, or an angle halved."""
    for inner, put in sums_in(terms):
        for base in dict.fromkeys([base for factors, _ in inner for base, _ in factors]):
            sharing = tuple([term for term in inner if base in dict(term[0])])
            if len(sharing) > 1:
                rest = [term for term in inner if term not in sharing]
                yield put((*rest, (call(GROUP, sharing), 1.0)))
        for i, (factors, coefficient) in enumerate(inner):
            for j, ((name, arguments), exponent) in enumerate(factors):
                others = factors[:j] + factors[j + 1 :]
                plain = dict(inner).get(others, 0.0)
                if name == "cos" and exponent == 1 and math.isclose(abs(plain), abs(coefficient)):
                    wave = "cos" if plain * coefficient > 0 else "sin"
                    square = call(wave, scaled(arguments[0], 0.5), exponent=2.0)
                    rest = [term for term in inner if term[0] not in (factors, others)]
                    yield put((*rest, (others + square, 2 * plain)))
                if name == GROUP and exponent == 1:
                    opened = [(others + more, coefficient * size) for more, size in arguments[0]]
                    yield put((*inner[:i], *opened, *inner[i + 1 :]))


def reductions(terms: Sum) -> Iterator[Sum]:
    """Yield the sums that lack a term, or in which two terms share a coefficient."""
    for index in range(len(terms)) if len(terms) > 1 else ():
        yield terms[:index] + terms[index + 1 :]
    for first, second in combinations(terms, 2):
        if 1 / _NEARLY_TIED < abs(first[1] / second[1]) < _NEARLY_TIED:
            inner = (first[0], 1.0), (second[0], math.copysign(1, first[1] * second[1]))
            rest = [term for term in terms if term not in (first, second)]
            yield (*rest, (call(GROUP, inner), first[1]))
