"""Detection of Chinese names, by minimum-cost segmentation of Han runs into dictionary words and names."""

import re
from collections.abc import Iterator

from corpus_assets.stages.pii.names.lexicon import MAX_HAN_WORD, Lexicon
from corpus_assets.stages.pii.spans import NAME, Span

# Costs are negative log probabilities.
_UNKNOWN_CHARACTER, _UNKNOWN_GIVEN, _NAME_COST = 16.0, 13.0, 4.0
_SHORT_NAME = 1.5
"""The extra cost of a one-character given name."""
_LABELED, _CUED, _CLOSED, _ALONE = 9.0, 2.5, 2.0, 1.0
"""Cost discounts: after a label such as 联系人, after a verb, before a title or punctuation, and as a whole run."""
_STRAY_SURNAME = 5.0
_ONLY_SURNAMES = (
    "王李张刘陈杨黄赵吴徐孙胡朱林郭罗郑梁谢宋唐许韩冯邓曹彭肖董袁潘蒋蔡杜苏魏吕丁沈姚卢姜崔钟谭陆汪廖邱洪施"
)
"""Common surnames that are seldom a word of their own, so that leaving one outside a name costs more."""
_GRAMMAR, _GRAMMAR_COST = "于和已将等也才为向从都那应由同经来过能可对以原但时年其", 4.0
"""Characters that join a name to its sentence more often than they begin or end one."""
_CUE_REACH = 12

_RUN = re.compile("[一-鿿]{2,200}")
_TITLES = (
    "先生|女士|小姐|太太|老师|经理|总监|主任|医生|医师|律师|教授"
    "|博士|同学|同志|师傅|警官|主管|秘书|专员|助理|[校院处科所部局组店]长"
)
_LABELS = "[联连][系络]人|[负责经办承收寄发件货请荐聘]{2}人|姓名|作者|记者|编辑|法人|代表人?|户名|房东|窗口"
_LABEL = re.compile(rf"(?:{_LABELS})(?:[是为]|[\s:：*|】\]]*)\Z")
_CUE = re.compile(rf"(?:联[系络]|找|洽询?|致电|咨询|我是|我叫|给|{_TITLES})[\s:：]*\Z")
_CLOSE = re.compile(rf"[^一-鿿]|\Z|{_TITLES}|电话|手机|邮箱|电邮|微信|联[系络]|身份证|的|收")
_TITLE = re.compile(rf"{_TITLES}|[总工姐](?![一-鿿])")
_NON_PERSON_SUFFIX = re.compile(
    "[一-鿿]{0,4}(?:公司|集团|大学|学院|[中小]学|医院|银行|酒店|饭店|大厦|广场|事务所|工作室|基金会|纪念馆)"
    "|百货|科技|电[器子]|体育|物[流业]|[速货]运|快递|地产|汽车|家[具居]|装饰|机械|食品|餐饮|服饰|商[贸城场]|[实药]业|[铁公]路|祠"
    "|[东西南北中]?(?:[路街巷市县区镇乡村省州厂店站馆局山河湖岛湾港桥寺]|大道|中心)(?![长东西南北])"
)
_NOT_IN_NAMES = re.compile(rf"{_TITLES}|电话|手机|[的了是或及与请在部处]|.[路街市县区镇村省厂店站馆局室庄祠]\Z")
_SPELLED_OUT = re.compile(
    rf"(?:{_LABELS})[:：] ?"
    rf"(?P<name>[一-鿿]{{1,6}}(?:[·•‧][一-鿿]{{1,6}}){{1,2}}|[一-鿿][ \u3000]{{1,2}}[一-鿿])(?![一-鿿])"
)


def find_chinese_names(text: str, lexicon: Lexicon) -> Iterator[Span]:
    text = "".join([lexicon.simplified.get(character, character) for character in text])
    for match in _SPELLED_OUT.finditer(text):
        yield Span(*match.span("name"), NAME)
    for run in _RUN.finditer(text):
        for start, end in _segment_run(text, *run.span(), lexicon):
            if _TITLE.match(text, end) or not _NON_PERSON_SUFFIX.match(text, end):
                yield Span(start, end, NAME)


def _segment_run(text: str, first: int, last: int, lexicon: Lexicon) -> tuple[tuple[int, int], ...]:
    """Return the ranges of the names on the minimum-cost path through `text[first:last]`."""
    best: dict[int, tuple[float, tuple[tuple[int, int], ...]]] = {first: (0.0, ())}

    def relax_edge(end: int, cost: float, names: tuple[tuple[int, int], ...]) -> None:
        if end not in best or cost < best[end][0]:
            best[end] = cost, names

    for start in range(first, last):
        cost, names = best[start]
        character = lexicon.han_words.get(text[start], _UNKNOWN_CHARACTER)
        relax_edge(start + 1, cost + character + _STRAY_SURNAME * (text[start] in _ONLY_SURNAMES), names)
        for end in range(start + 2, min(start + MAX_HAN_WORD, last) + 1):
            if text[start:end] in lexicon.han_words:
                relax_edge(end, cost + lexicon.han_words[text[start:end]], names)
        for end, stop, name_cost in _generate_candidates(text, start, last, start == first, lexicon):
            relax_edge(stop, cost + name_cost, (*names, (start, end)))
    return best[last][1]


def _generate_candidates(
    text: str, start: int, last: int, is_run_start: bool, lexicon: Lexicon
) -> Iterator[tuple[int, int, float]]:
    """Yield each candidate name at `start`: its end, the end of its title if it is a bare surname, and its cost."""
    for middle in range(start + 1, min(start + 2, last) + 1):
        if text[start:middle] not in lexicon.han_surnames:
            continue
        before = text[max(start - _CUE_REACH, 0) : start]
        cued = _CUED if _CUE.search(before) else 0
        closed = _CLOSED + (_LABELED if _LABEL.search(before) else cued or _ALONE * is_run_start)
        cost = _NAME_COST + lexicon.han_surnames[text[start:middle]] - cued
        if title := _TITLE.match(text, middle):
            yield middle, title.end(), cost + _SHORT_NAME
        for end in range(middle + 1, min(middle + 2, last) + 1):
            if _NOT_IN_NAMES.search(text[start:end]) or _TITLE.match(text, end - 1):
                break
            cost += lexicon.han_given.get(text[end - 1], _UNKNOWN_GIVEN)
            bonus = closed if _CLOSE.match(text, end) else 0
            grammar = (text[start] in _GRAMMAR and not cued) + (text[end - 1] in _GRAMMAR and not bonus)
            yield end, end, cost + _SHORT_NAME * (end == middle + 1) + _GRAMMAR_COST * grammar - bonus
