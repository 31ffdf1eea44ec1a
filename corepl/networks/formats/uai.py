"""The UAI competitions' format. Variables and states are named by their index from 0."""

import itertools
import math
import re

from corepl.errors import Source, quote
from corepl.networks.definition import MOST_ENTRIES, Builder, Definition, Table
from corepl.networks.document import WORD, Numbers, Word, blank, fault

# Each state gets a name, although the file spends no text on it.
MOST_STATES = 2**21

_COMMENT = re.compile(r"#.*|^[ \t]*c(?!\S).*", re.MULTILINE)
_AGRUM_DOUBT = "the # comments (delete them if they are your own) suggest that this is from"


class _Cursor:
    def __init__(self, source: Source) -> None:
        self.source = source
        has_comments = "#" in source.text or "c" in source.text
        self.text = blank(_COMMENT, source.text) if has_comments else source.text
        self._matches = WORD.finditer(self.text)

    def word(self, meaning: str) -> Word:
        match = next(self._matches, None)
        if match is None:
            end = Word("", len(self.source.text.rstrip()))
            raise fault(self.source, f"expected {meaning}, but found the end of the file", end)
        return Word(match[0], match.start())

    def integer(self, meaning: str) -> tuple[int, Word]:
        text, at = word = self.word(meaning)
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise fault(self.source, f"expected {meaning}, but found {quote(text)}", word)
        return int(text), Word(str(int(text)), at)

    def count(self, meaning: str) -> range:
        return range(self.integer(meaning)[0])

    def table(self, owner: str, wanted: int) -> Word:
        size, word = self.integer(f"the size of the table of {owner}")
        found = size
        if size == wanted:
            matches = list(itertools.islice(self._matches, size))
            found = len(matches)
        if found != wanted:
            message = f"the table of {owner} has {found} entries, but needs {wanted}"
            raise fault(self.source, message, word)
        return Word(self.text[matches[0].start() : matches[-1].end()], matches[0].start())

    def finish(self, last: str) -> None:
        if match := next(self._matches, None):
            message = f"expected the end of the file after {last}, but found {quote(match[0])}"
            raise fault(self.source, message, Word(match[0], match.start()))


def read(source: Source) -> Definition:
    cursor, builder = _Cursor(source), Builder(source)
    kind = cursor.word("BAYES or MARKOV")
    if kind.text.upper() not in ("BAYES", "MARKOV"):
        raise builder.fault(f"expected BAYES or MARKOV, but found {quote(kind.text)}", kind)
    _declare_variables(cursor, builder)
    scopes = []
    for function in cursor.count("the number of functions"):
        length, start = cursor.integer(f"the number of variables of function {function}")
        scope = [cursor.integer(f"a variable of function {function}")[1] for _ in range(length)]
        scopes.append((start, scope))
    _check_order(builder, kind.text.upper() == "MARKOV", scopes)
    if kind.text.upper() == "MARKOV":
        tables = [_factor(cursor, builder, index, *scope) for index, scope in enumerate(scopes)]
        cursor.finish(f"the table of function {len(scopes) - 1}")
        return Definition(builder.states(), tables)
    last = "the header"
    for start, scope in scopes:
        if not scope:
            raise builder.fault("a function of a BAYES network needs a variable", start)
        family = builder.family(scope[-1], scope[:-1])
        builder.add_listed(family, [cursor.table(family.name, family.rows * family.columns)])
        last = f"the table of {family.name}"
    cursor.finish(last)
    return builder.finish()


def _check_order(builder: Builder, is_markov: bool, scopes: list[tuple[Word, list[Word]]]) -> None:
    """Refuses tables of doubtful order in a file from aGrUM.

    It does not sign these files, but comments on the counts, or on every scope.
    """
    text, named = builder.source.text, re.compile(r"[\d ]+\d {3}# ")
    if "# nbr Factors" in text if is_markov else all(named.match(text, s.at) for s, _ in scopes):
        for _, scope in scopes:
            builder.check_agrum_order(scope if is_markov else scope[:-1], _AGRUM_DOUBT)


def _declare_variables(cursor: _Cursor, builder: Builder) -> None:
    sizes, total = [], 0
    for variable in cursor.count("the number of variables"):
        size, word = cursor.integer(f"the number of states of variable {variable}")
        sizes.append((size, word.at))
        total += size
        if total > MOST_STATES:
            raise builder.fault(f"the variables pass the limit of {MOST_STATES:,} states", word)
    for variable, (size, at) in enumerate(sizes):
        builder.declare(Word(str(variable), at), [Word(str(state), at) for state in range(size)])


def _factor(cursor: _Cursor, builder: Builder, index: int, start: Word, scope: list[Word]) -> Table:
    owner = f"function {index} (on {quote(' '.join(word.text for word in scope))})"
    variables = tuple(int(word.text) for word in scope)
    size = math.prod(map(builder.size, scope))
    if len(set(variables)) < len(variables):
        raise builder.fault(f"{owner} names a variable twice", start)
    if size > MOST_ENTRIES:
        raise builder.fault(f"{owner} passes the limit of {MOST_ENTRIES:,} entries", start)
    numbers = Numbers(builder.source, owner, [cursor.table(owner, size)])
    if not numbers.values.any():
        raise builder.fault(f"the table of {owner} is all zeros", numbers.word(0))
    return Table(variables, numbers.values, conditional=False)


def read_evidence(source: Source) -> list[list[tuple[str, object]]]:
    """Reads an `.evid` file: a count, then pairs of a variable and its state.

    The older form has several of those, after a line that holds only their number.
    """
    cursor = _Cursor(source)
    words = cursor.text.split()
    is_single = len(words) % 2 == 1 and words[0] == str(len(words) // 2)
    has_samples = not is_single and len(cursor.text.lstrip().partition("\n")[0].split()) == 1
    cases: list[list[tuple[str, object]]] = [
        [
            (cursor.integer("a variable")[1].text, cursor.integer("a state")[1].text)
            for _ in cursor.count("the number of observed variables")
        ]
        for _ in (cursor.count("the number of samples") if has_samples else range(1))
    ]
    cursor.finish("the evidence")
    return cases
