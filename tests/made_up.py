"""Results that no run gave, for testing what reads and renders them."""

from atenport._base.files import write_json
from atenport._engine.cases.model import Case, Storage, View
from atenport._engine.picture import Picture
from atenport._engine.results import Declared, Finding, Row, Tally, Timing
from atenport._engine.statistics import paired_ratio
from atenport._report.model import Arguments, Comparison, Environment, Result

HOSTILE = (
    "</script></title></pre>\"'><img src=x onerror=window.hacked=1><script>window.hacked=1</script>"
    "<!-- &lt; {{ 7 * 7 }} | a\\|b `c` **d** _e_ ~~f~~ [g](h) $i$ [red] \\"
)
UNPRINTABLE, ESCAPED = "\x1b[2J\x00\r\u202e", r"\x1b[2J\x00\r\u202e"


def result(rows, timings=(), cpu="a CPU", **arguments):
    environment = Environment(
        **dict.fromkeys(("atenport", "python", "system", "torch", "cpu_capability"), "1"),
        **{"cuda": None, "cpu": cpu, "threads": 1, "gpus": [], "compilers": [], "flags": []},
    )
    arguments = Arguments(**arguments)
    return Result(environment=environment, arguments=arguments, results=rows, timings=[*timings])


def row(op, device="cpu", findings=(), **fields):
    usual = {"cases": 10, "kinds": {"formula": Tally(10 - bool(findings), bool(findings) * 1)}}
    verdict = "fail" if findings else "not-run" if fields.get("reason") else "pass"
    return Row(op=op, device=device, verdict=verdict, findings=[*findings], **usual | fields)


def absent(op, device="cuda"):
    return row(op, device, cases=0, kinds={}, reason="no GPU is visible")


def finding(words):
    tensors = {words: View(0, (2,), (1,))}
    return Finding(
        **dict.fromkeys(("id", "title", "party", "detail", "likely", "script"), words),
        symptom="wrong-values",
        others={words: words},
        case=Case(words, words, words, (Storage("int8", 2, 0),), tensors),
        picture=Picture(words, (2,), (0,), (1, 1), (".x",)),
    )


def timing(op, device="cpu", name="square", rounds=11, **milliseconds):
    """Each party's samples lie within 10% of its median."""
    medians = {party: time / 1000 for party, time in milliseconds.items()}
    steps = [0.9 + 0.2 * index / (rounds - 1) for index in range(rounds)]
    samples = {party: [median * step for step in steps] for party, median in medians.items()}
    subject, *others = medians
    return Timing(
        **{"op": op, "device": device, "name": name, "form": "out", "dtype": "float32"},
        **{"size": "large", "shape": [4096, 4096], "bytes": 1, "subject": subject},
        medians=medians,
        samples=samples,
        ratios={p: paired_ratio(samples[subject], samples[p]) for p in others if p != "limit"},
    )


def hostile(words=HOSTILE + UNPRINTABLE, findings=1):
    """Every text in it is `words`."""
    declared = Declared(name=words, kind=words, party=words, reason=words, cases=1)
    remarks = {"not_run": {words: 1}, "notes": {words: 1}, "kinds": {words: Tally(1, 1)}}
    rows = [
        row(words, findings=[finding(words)] * findings, differences=[declared], **remarks),
        row(words, "cuda", cases=0, kinds={}, reason=words),
    ]
    timed = timing(words, name=words, **{words: 1, "legacy": 2})
    timed.dtype, timed.problems = words, {words: words}
    paths = {"candidate": words, "workspace": words}
    made = result(rows, [timed], cpu=words, dtypes=[words], **paths)
    made.comparisons = [Comparison(details=[words], conclusion=words, verdict="fail")]
    return made


def stored(made, path):
    write_json(path, made)
    return path
