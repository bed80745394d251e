"""Weighted crossover in the normal form. It chooses the parts, and least squares the constants."""

from random import Random

from deap_gpso.regression.search.terms import Sum, skeleton

_OF_FACTORS = 0.4  # the chance of crossing two terms' factors, where there are terms to cross too


def crossover(own: Sum, other: Sum, weights: tuple[float, float], rng: Random) -> Sum:
    """Return a child, not yet simplified, that has each part of a parent with that one's weight.

    The parts are the terms, or the factors of one term from each parent. What both parents have is
    always kept, with the constants of the first. The child gets at least one new part, if there is
    any.
    """
    known = {skeleton((term,)) for term in own}
    news = [term for term in other if term[0] and skeleton((term,)) not in known]
    if not news or not own:
        return own
    donor = rng.choice(news)
    if rng.random() >= _OF_FACTORS:
        shared = {skeleton((term,)) for term in other}
        kept = [t for t in own if skeleton((t,)) in shared or rng.random() < weights[0]]
        return (*kept, *[term for term in news if term is donor or rng.random() < weights[1]])
    factors, coefficient = host = rng.choice([term for term in own if term[0]] or own)
    bases, gift = {skeleton((((factor,), 1.0),)) for factor in factors}, rng.choice(donor[0])
    child = [factor for factor in factors if factor in donor[0] or rng.random() < weights[0]]
    for factor in donor[0]:
        is_new = skeleton((((factor,), 1.0),)) not in bases
        child += [factor] if is_new and (factor is gift or rng.random() < weights[1]) else []
    return (*[term for term in own if term is not host], (tuple(child), coefficient))
