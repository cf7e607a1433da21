"""Prints the word lists behind the bundled names model, as rows for `corpus train names`.

`python -m corpus_assets.stages.pii.names.name_lists` needs Faker, jieba and opencc-python-reimplemented.
"""

import json
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from importlib.resources import files
from typing import Any

_FAKER_LISTS = {
    "person": {"first_": "given", "last_": "family"},
    "address": {"cities": "other", "states": "other", "countries": "other", "provinces": "other", "counties": "other"},
}
_JIEBA_PEOPLE, _JIEBA_PLACE = ("nr", "nrfg"), "ns"
_JIEBA_WORD_FROM, _JIEBA_WORD_IF_SHORT_FROM = 40, 8
_JIEBA_MISTAGGED_FROM, _SURE = 200, "李刘陈赵吴徐郭郑杨邓"
"""jieba tags ordinary words, such as 文明, as people too. They are frequent, and start with no sure surname."""
_COMPANIES = """
Abbott Laboratories, Baker Hughes, Calvin Klein, Charles Schwab, Dow Jones, Edward Jones, Eli Lilly, Estee Lauder,
Fannie Mae, Freddie Mac, Goldman Sachs, Grant Thornton, Harley Davidson, Hewlett Packard, Hugo Boss, John Deere,
Johns Hopkins, Kaiser Permanente, Lockheed Martin, Louis Vuitton, Mercedes Benz, Merrill Lynch, Morgan Stanley,
Northrop Grumman, Ralph Lauren, Raymond James, Rolls Royce, Sherwin Williams, Taco Bell, Thomson Reuters, Tim Hortons,
Walt Disney, Wells Fargo, Western Union"""
"""Company names that resemble personal names."""


def _read_faker_rows() -> Iterator[dict[str, Any]]:
    for provider, kinds in _FAKER_LISTS.items():
        package = import_module(f"faker.providers.{provider}")
        for locale in pkgutil.iter_modules(package.__path__):
            lists = vars(import_module(f"{package.__name__}.{locale.name}").Provider)
            for name, values in lists.items():
                kind = next((kind for prefix, kind in kinds.items() if name.startswith(prefix)), None)
                if locale.name == "en" and kind == "given":  # many ordinary words are among these
                    kind = "rare_given"
                if kind and isinstance(values, tuple | list | dict):
                    texts = sorted(value for value in values if isinstance(value, str))
                    chinese = locale.name.startswith("zh")
                    yield from ({"text": text, "kind": kind} for text in texts if chinese or text < "\u0250")


def _read_jieba_rows() -> Iterator[dict[str, Any]]:
    for line in (files("jieba") / "dict.txt").read_text("utf-8").splitlines():
        word, count, tag = line.split()
        if tag in _JIEBA_PEOPLE and len(word) == 3:
            yield {"text": word, "kind": "person"}
        elif tag in _JIEBA_PEOPLE and len(word) == 2 and (int(count) < _JIEBA_MISTAGGED_FROM or word[0] in _SURE):
            continue
        elif tag == _JIEBA_PLACE or int(count) >= (_JIEBA_WORD_FROM if len(word) > 2 else _JIEBA_WORD_IF_SHORT_FROM):
            yield {"text": word, "kind": "word", "count": int(count)}


def _list_company_rows() -> Iterator[dict[str, Any]]:
    return ({"text": firm.strip(), "kind": "other"} for firm in _COMPANIES.split(","))


def _read_opencc_rows() -> Iterator[dict[str, Any]]:
    for line in (files("opencc") / "dictionary/TSCharacters.txt").read_text("utf-8").splitlines():
        traditional, simplified, *_ = line.split()
        yield {"text": traditional + simplified, "kind": "variant"}


if __name__ == "__main__":
    for source in (_read_opencc_rows, _read_faker_rows, _list_company_rows, _read_jieba_rows):
        for row in source():
            print(json.dumps(row))
