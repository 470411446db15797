"""Where a label lies in the cell-type tree: by its name there, through the Cell Ontology, or by its words."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Literal

from decomix.errors import InputError, unknown_name

REMAINDER = "other"
TUMOUR = "tumour"
# In `Place.maybe`: within any type at all.
ANYWHERE = "*"
# As a parent: within none of the tree's types.
NO_PARENT = "none"

_TERM_ID = re.compile(r"\bCL[:_.](\d{7})\b", re.IGNORECASE)
_T_MARKERS = {"cd4": "CD4 T cell", "cd8": "CD8 T cell"}
_T_ROLES = {"helper": "CD4 T cell", "cytotoxic": "CD8 T cell"}
_T_STATES = ("tn", "tcm", "tem", "temra", "trm", "teff")
# A word this long says what a cell is whatever stands beside it. A shorter one may abbreviate something else.
_PLAIN_WORD = 4
_MOST_WORDS = 12


@dataclass(frozen=True)
class Place:
    """Where a label lies.

    Attributes:
        node: Its name in the tree.
        parent: The type that holds it, if any.
        maybe: Types that may hold it, or whose subtypes may. `T mixed` lies in T cell, and may be CD4 T cells.
        basis: What placed it; `none` if nothing could.
    """

    node: str
    parent: str | None
    maybe: tuple[str, ...]
    basis: Literal["name", "ontology", "words", "user", "none"]


def _words(label: str) -> list[str]:
    text = label.casefold().replace("ï", "i")
    text = re.sub(r"(\d[a-z]{0,2})[-_. ]?(?:positive|pos)(?![a-z])", r"\1", text)
    text = re.sub(r"(\d[a-z]{0,2})[-_. ](neg)(?:ative)?(?![a-z])", r"\1\2", text)
    text = re.sub(r"(?<=\d)[-\u2212](?=[\s,/)]|$|cd\d+[-+\u2212])", "neg ", text)
    text = re.sub(r"\bnk[ .]t(?=[-. ](?:cell|lymph))", "nkt", text)  # But `NK_T` may be either.
    text = re.sub(r"(?<=[-+])/(?=cd\d)|(?<=\d)/(?=[\dms](?![a-z]))", " ", text)  # As in `CD4+/CD25-` and `G2/M`.
    # A level belongs to its marker, whatever the order of the words.
    text = re.sub(r"(cd\d+[a-z]?)[-_. ](?=(?:low?|hi|high|dim|bright)(?![a-z]))", r"\1", text)
    text = re.sub(r"[/|&]|\band\b", " or ", text)
    words = (word.removesuffix("s") if len(word) > 2 else word for word in re.findall(r"[^\W_]+", text))
    return [word for word in words if word != "cell"]


@cache
def label_key(label: str) -> str:
    """The same for `T cells CD4 naive` and `CD4+ naive T-cells`, but not for `CD16+` and `CD16-`."""
    return " ".join(sorted(_words(label))) or label.casefold()


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@cache
def shipped() -> tuple[Mapping[str, str | None], Mapping[str, str]]:
    """Each type's parent, and the type of each label's key."""
    entries = tomllib.loads(_read("cell_types.toml")).items()
    keys = {label_key(label): name for name, entry in entries for label in (name, *entry.get("synonyms", ()))}
    return {name: entry.get("parent") for name, entry in entries}, keys


def is_named(label: str) -> bool:
    """Whether it is a name or a synonym of one of the tree's own types."""
    return label_key(label) in shipped()[1]


def ancestry(node: str, parents: Mapping[str, str | None]) -> list[str]:
    """A node, then its ancestors."""
    nodes = [node]
    while (parent := parents.get(nodes[-1])) is not None:
        nodes.append(parent)
    return nodes


def _above(node: str) -> list[str]:
    return ancestry(node, shipped()[0])


def common_ancestor(nodes: Iterable[str]) -> str | None:
    """The narrowest of the shipped types that holds all of these."""
    first, *others = map(_above, nodes)
    return next((node for node in first if all(node in other for other in others)), None)


def narrowest(nodes: Collection[str]) -> list[str]:
    """Those that hold none of the others."""
    return sorted({node for node in nodes if not any(node in _above(other)[1:] for other in nodes)})


@cache
def place(label: str) -> Place:
    """A wrong place is worse than none, so a label that leaves a doubt gets none."""
    parents, keys = shipped()
    if node := keys.get(label_key(label)):
        return Place(node, parents[node], (node,), "name")
    if term := _term_called(label):
        return term
    vocabulary = _vocabulary()
    listed = vocabulary.phrases.get(label_key(label))
    if not listed and (term := _term_with_key(label_key(label))):
        return term
    meanings = listed or _of_alternatives(label) or _meanings(vocabulary.read(label))
    if not (meanings := meanings or _meanings(vocabulary.read(_parted(label)))):
        return Place(label, None, (ANYWHERE,), "none")
    parent = common_ancestor(meanings)
    if parent and parent not in parents:  # Known to lie in none of the tree's types.
        return Place(label, None, (), "words")
    return Place(label, parent, tuple(meanings), "words" if parent else "none")


def _parted(label: str) -> str:
    """`MemoryB` as `Memory B`, and `eTreg` as `Treg`."""
    label = re.sub(r"(?<![A-Za-z])(?!pr[eo]|non?)[a-z]{1,3}(?=[A-Z][A-Za-z])", "", label)
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label)


def places_of(labels: Iterable[str]) -> dict[str, Place]:
    """Those that are worth keeping: of the labels that are placed, but not by a name of the tree."""
    return {label: found for label in labels if (found := place(label)).basis in ("ontology", "words")}


def unidentified(labels: Iterable[str]) -> dict[str, Place]:
    """Of a signature's labels such as `Unknown`, whose cells may be of any type. `other` is the remainder itself."""
    keys = shipped()[1]
    named = (label for label in labels if label != REMAINDER and keys.get(label_key(label)) == REMAINDER)
    return {label: Place(label, None, (ANYWHERE,), "none") for label in named}


def with_parents(labels: Sequence[str], parents: Mapping[str, str]) -> dict[str, Place]:
    """The places that a user gives, each as a label's parent."""
    known = shipped()[0]
    spelled = {label_key(label): label for label in labels}
    places = {}
    for written, given in parents.items():
        if (label := written if written in labels else spelled.get(label_key(written))) is None:
            raise InputError(f"in `parent`, {unknown_name('cell type', written, labels)}")
        found = Place(given, None, (), "name") if given.casefold() == NO_PARENT else place(given)
        if found.basis not in ("name", "ontology"):
            raise InputError(f"the parent of {label!r}: {unknown_name('cell type', given, [*known, NO_PARENT])}")
        parent = found.node if found.node in known else found.parent
        # The tree's own type of that name stays where it is, with whatever else lies in it.
        node = f"{label} (in {given})" if label in known else label
        places[label] = Place(node, parent, () if parent else found.maybe, "user")
    return places


@cache
def _ontology() -> list[tuple[str, str]]:
    """Its lines, each also in lower case. Reading all their names would take a tenth of a second."""
    lines = (line for line in _read("cell_ontology.tsv").splitlines() if not line.startswith("#"))
    return [(line, line.casefold().replace("ï", "i")) for line in lines]


def _entries(text: str) -> list[list[str]]:
    """The fields of the ontology's lines that hold this text: identifiers, name, relation, types and synonyms."""
    return [line.split("\t") for line, lower in _ontology() if text in lower]


def _term(entry: list[str]) -> Place:
    _, name, relation, types, *_ = entry
    if relation == "is":
        return Place(types, shipped()[0][types], (types,), "ontology")
    maybe = tuple(filter(None, types.split("|")))
    return Place(name, common_ancestor(maybe) if relation == "in" else None, maybe, "ontology")


def _term_called(label: str) -> Place | None:
    """By its identifier, or by its name in any letter case."""
    if identifier := _TERM_ID.search(label):
        found = [entry for entry in _entries(identifier[1]) if identifier[1] in entry[0].split()]
    else:
        name = label.casefold()
        found = [entry for entry in _entries(name.replace("ï", "i")) if entry[1].casefold() == name]
    return _term(found[-1]) if found else None


def _term_with_key(key: str) -> Place | None:
    """By the key of its name or else of a synonym, if that leaves no doubt."""
    as_written = (word for word in key.split() if word.isalpha() and word not in ("or", "nkt"))
    terms = list(map(_term, _entries_by_key(max(as_written, key=len, default="")).get(key, ())))
    return terms[0] if len({(each.parent, each.maybe) for each in terms}) == 1 else None


@cache
def _entries_by_key(text: str) -> dict[str, list[list[str]]]:
    names: dict[str, list[list[str]]] = defaultdict(list)
    synonyms: dict[str, list[list[str]]] = defaultdict(list)
    for entry in _entries(text):
        names[label_key(entry[1])].append(entry)
        for synonym in entry[4:]:
            synonyms[label_key(synonym)].append(entry)
    return {**synonyms, **names}


@dataclass(frozen=True)
class _Label:
    words: tuple[str, ...]
    # Those that leave a type what it is: states, places, genes and numbers.
    harmless: frozenset[str]
    # Those that name a type whatever stands beside them.
    plain: frozenset[str]

    def without(self, words: Collection[str]) -> "_Label":
        return replace(self, words=tuple(word for word in self.words if word not in words))


@dataclass(frozen=True)
class _Vocabulary:
    """cell_words.toml, which describes the fields."""

    harmless: frozenset[str]
    doubtful: frozenset[str]
    malignant: frozenset[str]
    tumour: frozenset[str]
    hosted: frozenset[str]
    shaky: frozenset[str]
    plain: frozenset[str]
    types: Mapping[str, list[str]]
    # Those of `types`, and of `alone`.
    phrases: Mapping[str, list[str]]

    def read(self, label: str) -> _Label:
        # As in `Mast_tumour` and `T cells, other`.
        first = re.match(r"(?i)[a-z]{2,}(?=_)|[a-z]+(?=[\W_]?cells?(?![a-z]))", label)
        label = re.sub(r"(?i)pro\W?(?=infl)|mono(?:cyte)?[-_. ]derived", "", label)
        label = re.sub(r"(?<![A-Za-z])[BT]-ALL", "leukaemia", label)
        label = re.sub(r"(?i:cluster|subtype|subset|state|class)[-_. ]?[A-Z](?![A-Za-z])", "", label)
        label = re.sub(r"(?i)(?<![a-z])(cd[48])(?:[ab](?![a-z])|(?=t))", r"\1 ", label)
        label = re.sub(r"(?<=[A-Za-z])[Cc]ells?(?![a-z])", " ", label)
        words = self._affirmed([self._unnumbered(word) for word in _words(label)])
        # In a label that is all in capitals, they do not mark a gene.
        capitals = re.findall(r"(?<![A-Za-z])[A-Z]{3,7}(?![A-Za-z])", label) if re.search(r"[a-z_\d+]", label) else []
        genes = {*_words(" ".join(capitals)), *(word for word in words if re.search(r"\d", word))}
        named = {*self.types, *filter(str.isalpha, self.phrases), *self.doubtful}
        plain = {word for word in words if len(word) >= _PLAIN_WORD or word in self.plain} - self.shaky
        plain.update(_words(first[0]) if first else (), () if _T_MARKERS.keys().isdisjoint(words) else ["t"])
        return _Label(tuple(dict.fromkeys(words)), self.harmless | (genes - named), frozenset(plain))

    def _unnumbered(self, word: str) -> str:
        """`Fibro2` is `Fibro`, but `T2` and `Th2` are not `T` and `Th`."""
        stem = word.rstrip("0123456789")
        return stem if len(stem) > 1 and stem in self.types and word not in self.types else word

    def _affirmed(self, words: list[str]) -> list[str]:
        """Without what the cells are said not to be: `NK-like T` is `T`, and `non-immune` is nothing."""
        if "or" in words:
            return words
        reach = {"like": (-1, 0), "non": (0, 1)}
        denied = {at + step for at, word in enumerate(words) for step in reach.get(word, ())}
        rest = [word for at, word in enumerate(words) if at not in denied]
        # `CD4 Th1-like` is a T cell, but `CD4+ Mono-like` need not be.
        foreign = any("lymphocyte" not in _above(node) for word in words for node in self.types.get(word, ()))
        return words if foreign and set(rest) <= set(_T_MARKERS) else rest


@cache
def _vocabulary() -> _Vocabulary:
    lists = tomllib.loads(_read("cell_words.toml"))
    types = _by_phrase(lists.pop("types"))
    phrases = types | _by_phrase(lists.pop("alone"))
    words = {name: frozenset(_words(text)) - {"or"} for name, text in lists.items()}
    return _Vocabulary(types=types, phrases=phrases, **words)


def _by_phrase(table: Mapping[str, str]) -> dict[str, list[str]]:
    nodes = defaultdict(list)
    for node, phrases in table.items():
        for phrase in phrases.split(","):
            nodes[label_key(phrase)].append(node)
    return dict(nodes)


def _of_alternatives(label: str) -> list[str]:
    """Of a label such as `club cell/type I pneumocyte`, if each of its parts has a place."""
    parts = re.split(r"[/|&]", label)
    if len(parts) < 2 or not _vocabulary().doubtful.isdisjoint(_words(parts[0])):
        return []
    # In `Tcm/Naive helper T cells`, the last words go with both states.
    if len(parts) == 2 and label_key(parts[0]) in _T_STATES and "t" in _words(parts[1])[1:]:
        parts = parts[1:]
    places = [place(part.strip()) for part in parts]
    if any(ANYWHERE in each.maybe or not each.maybe or each.node == REMAINDER for each in places):
        return []
    return sorted({node for each in places for node in each.maybe})


def _meanings(label: _Label) -> list[str]:
    """The types within one of which a label lies, by its words. There are none if they leave a doubt."""
    vocabulary = _vocabulary()
    words = set(label.words)
    if len(words) > _MOST_WORDS:
        return []
    if words & (vocabulary.malignant | vocabulary.tumour):
        return _in_a_tumour(label)
    found = ([] if "or" in words else _of_longest_name(label)) or _of_single_words(label)
    markers = [node for marker, node in _T_MARKERS.items() if marker in words]
    markers = markers or [node for role, node in _T_ROLES.items() if role in words]
    if not (markers and found and "T cell" in _above(common_ancestor(found) or "")):
        return found
    if len(markers) > 1:
        return found if {"CD4 T cell", "CD8 T cell"}.isdisjoint(_above(found[0])) else ["T cell"]
    # CD8 Tregs are no CD4 T cells, and CD8 MAIT cells stay MAIT cells.
    (other,) = set(_T_MARKERS.values()) - set(markers)
    return markers if any(node == "T cell" or other in _above(node) for node in found) else found


def _in_a_tumour(label: _Label) -> list[str]:
    """`Cancer Basal` is malignant, `Tumor endothelium` is not, and `Tumor B cells` may be either."""
    vocabulary = _vocabulary()
    words = set(label.words)
    rest = label.without(vocabulary.malignant | vocabulary.tumour | vocabulary.hosted)
    found = _meanings(rest)
    lineages = [_above(node) for node in found]
    if words & vocabulary.hosted:
        return found if all(lineage[-1] in ("leukocyte", "stromal cell") for lineage in lineages) else []
    if words & {"or", "normal", *vocabulary.doubtful} - {"stem"}:
        return []
    named = [_above(node)[-1] for word in rest.words for node in vocabulary.types.get(word, ())]
    if words & vocabulary.malignant or set(named) <= {"epithelial cell"}:
        return [TUMOUR]
    hosts = {"stromal cell", "macrophage", "dendritic cell", "neutrophil"}
    return found if all(hosts.intersection(lineage) for lineage in lineages) else found and [*found, TUMOUR]


def _of_longest_name(label: _Label) -> list[str]:
    """The types of the longest known names that leave only harmless words over."""
    needed = [word for word in label.words if word not in label.harmless]
    optional = [word for word in label.words if word in label.harmless]
    # States and places alone name no type, whatever the ontology calls a `follicular cell`.
    if not needed and _T_MARKERS.keys().isdisjoint(optional):
        return []
    for count in range(len(optional), -1, -1):
        keys = (" ".join(sorted([*needed, *chosen])) for chosen in combinations(optional, count))
        if found := {node for key in keys for node in _named(key)}:
            return sorted(found)
    return []


def _named(key: str) -> Sequence[str]:
    if (node := shipped()[1].get(key)) is not None:
        return () if node == REMAINDER else (node,)
    if nodes := _vocabulary().phrases.get(key):
        return nodes
    if (term := _term_with_key(key)) is None or ANYWHERE in term.maybe:
        return ()
    return term.maybe if term.parent else sorted({*term.maybe, term.node})


def _of_single_words(label: _Label) -> list[str]:
    """Where several words name types, as in `Myeloid_cDC` and `Mono/DC`, or some are unknown."""
    vocabulary = _vocabulary()
    naming = [word for word in label.words if word in vocabulary.types and word not in label.harmless]
    unknown = set(label.words) - {"or", *naming, *label.harmless}
    either = "or" in label.words
    if unknown & vocabulary.doubtful:
        return []
    if not (naming or either) and label.words and label.words[0] in _T_MARKERS:
        return ["T cell"]
    if unknown and (either or label.plain.isdisjoint(naming)):
        return []
    sure = [vocabulary.types[word][0] for word in naming if len(vocabulary.types[word]) == 1]
    # `EC` beside `Endothelial` is no epithelial cell.
    open_words = (vocabulary.types[word] for word in naming if set(sure).isdisjoint(vocabulary.types[word]))
    found = {*sure, *(node for nodes in open_words for node in nodes)}
    return sorted(found) if either else narrowest(found)
