"""Patterns for boilerplate lines: buttons, placeholders, credits and machine data.

Each pattern matches a whole lower-case line.
"""

import re

_TIME_UNITS = ("second", "minute", "min", "hour", "day", "week", "month", "year", *"mhdwy")
_COUNTED = "comment|comments|replies|like|likes|views|shares"
_AGO = rf"\d+ ({'|'.join(_TIME_UNITS)})s? ago"
_BY_FIRST_WORD = {
    "read|learn|see|show|view|load|discover|explore": r" (more|less|all)( here| details| comments| reviews)?",
    "find": r" out more",
    "view": r" (collection|details|product|profile|gallery|post|cart)",
    "quick": r" (view|add|shop)",
    "continue": r" (reading|shopping)",
    "shop|buy|order|book|apply|subscribe|register|join|donate|download|enquire|call": r" (now|today|all)",
    "add|added": r" to (cart|bag|basket|wish ?list|favou?rites|compare)",
    "compare": r" products( \(\d+\))?",
    "choose|select": r" options",
    "sold": r" out( added)?",
    "in|out": r"( of)? stock",
    "get": r" started( for free| today| now)?",
    "get|request|book": r" a (free )?(quote|demo)",
    "start": r" (your |a )?free trial",
    "log|sign": r" (in|up|out)",
    "login|logout|signup|subscribe|advertisement|advertisements|tweet|copied|permalink": r"",
    "skip": r" to (main )?content",
    "back|scroll|return": r" to top",
    "toggle": r" navigation",
    "sponsored": r"( content| links)?",
    "story|article": r" continues (below|after)( this)?( ad(vertisement)?)?",
    "share": r"( this)?( article| post| story| page)?( on \w+)?",
    "pin|like": r" (it|this)",
    "contact": r" sales",
    "copy": r" (link|code|to clipboard)",
    "previous|next": r" (post|article|page)",
    "leave|post|add|cancel": r"( a)? (reply|comment)",
    "click|tap": r" to (expand|enlarge|zoom)",
    "was": r" this (article |page )?helpful\?",
    "edit": r" this page( on github)?",
    "posted|edited": rf" {_AGO}",
    "quote": r" from \S+ on \w+ \d+, \d+, [\d:]+ [ap]m",
    "loading": r"( \w+ ?(\.\.\.|…))?",
    "please": r" wait",
    "copyright": r" ?(©|\(c\))? ?\d{4}[^.]{0,60}",
}
FIRST_WORDS = " ".join(_BY_FIRST_WORD)
SECOND_WORDS = " ".join([_COUNTED, *_TIME_UNITS, *(f"{unit}s" for unit in _TIME_UNITS)])
"""A prefilter: an English label starts with one of `FIRST_WORDS`, or with a number and one of `SECOND_WORDS`."""
_ENGLISH = (
    *(f"({first}){rest}" for first, rest in _BY_FIRST_WORD.items()),
    rf"\d+ ({_COUNTED})|\d+[ -]min(ute)?s? read|{_AGO}(, \S+ said)?",
    r"© ?(copyright )?\d{4}[^.]{0,60}",
)
_NAMES = r"[:： ]+[\w、,， ]{0,16}"
_FORBIDDEN = r"(不得|禁止|[请請]勿|[严嚴]禁|[谢謝][绝絕])[^。]{0,8}"
_CHINESE = (
    rf"(本文来源[:：]\S{{1,16}} +)?([责責]任[编編][辑輯]|[责責][编編]|值班[编編][辑輯]|校[对對]|[审審]核){_NAMES}",
    r"([点點][击擊])?(查看|[阅閱][读讀]|展[开開]|加[载載]|了解|[显顯]示)(更多|全文|全部|原文|[详詳]情|大[图圖]|剩余\S{0,6})",
    r"返回(首[页頁]|[顶頂]部|列表|搜狐，查看更多)|分享(到|至)\S{0,6}",
    r"(正在)?加[载載]中|[广廣]告|打印本页|关闭窗口",
    r"(发布时间|發[布佈]時間|[来來]源|[时時][间間])[:：][^。，]{0,50}(字[体號号]|[浏瀏][览覽]|[点點][击擊])[^。，]{0,20}",
    r"[欢歡]迎[关關][注註].{0,12}公[众眾][号號][^。]{0,50}。?",
    r"加入([购購]物[车車]|收藏)|立即([购購][买買]|下[载載]|咨询|[注註][册冊]|[报報]名)",
    r"复制代码|只看[该該]作者|使用道具 ?举报",
    r"[上下]一篇[:：].{0,60}|[上下]一[页頁]|[该該此](评论|評論|回复|帖子?)已被?[删刪]除",
    r"本帖最[后後]由 .{1,30} [于於] [\d :-]+ [编編][辑輯]|[发發]表[于於] [\d :-]+",
    r"(扫一扫|[扫掃][码碼]|([扫掃]描|[长長]按)[^。]{0,8}二[维維][码碼]|[点點][击擊]上方)[^。]{0,30}[关關][注註][^。]{0,20}。?",
    r"(扫一扫|[扫掃][码碼]|[扫掃]描二[维維][码碼])[， ]?(下[载載]|分享)[^。，]{0,20}",
    r"(免[责責]|版[权權]|特[别別])[声聲]明[:：].*(本[文网網站]|作者|以上[内內]容).*",
    r"本作品采用.{1,40}(协议|许可).{0,30}",
    rf"[^。]{{0,30}}([转轉][载載]时?务?[请請][注註]明|未[经經][^。]{{0,16}}{_FORBIDDEN}[转轉][载載])[^。]{{0,30}}。?",
)
CHINESE_CUES = ("声明", "聲明", "转载", "轉載", "关注", "關注", "關註", "本作品", "一篇")
"""A prefilter: a Chinese label that contains a sentence is short or has one of these words."""
_STRAY_MARK = r"[.,·•|/\u200c\u200d]"


def _compile_line_pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile a pattern for any of `patterns`, with optional surrounding brackets and arrows."""
    return re.compile(rf"[(\[（【· ]*+({'|'.join(patterns)})[)\]）】.…:：!！>»›→ ]*|{_STRAY_MARK}")


ENGLISH, CHINESE = _compile_line_pattern(_ENGLISH), _compile_line_pattern(_CHINESE)
MAX_ENGLISH_BYTES, SHORT_CHINESE_BYTES, MAX_CHINESE_BYTES = 80, 40, 600
MARKUP = re.compile(r"<\w+[ >](?>.*?</\w+>){20}.*")
"""The source of a whole article on one line, as an editor's hidden field holds it."""
MACHINE_DATA = re.compile(r'(\d+\. |- )?\[?\{"[^"]+":(?=.*?(\\/|\\u00)).*\}\]?')
"""Machine-generated JSON, recognized by its escaped slashes or code points."""
