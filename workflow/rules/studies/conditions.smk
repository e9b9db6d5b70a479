ANALYSES["conditions"] = Analysis(
    settings={
        "sizes": COUNTS | {"items": COUNT | {"multipleOf": 150}},  # a fifth of the PSUs of 30
        "threshold": POSITIVE,
        "stratum_size": COUNT | {"multipleOf": 2},
    },
)
CHAPTERS["conditions"] = Chapter(analyses=["conditions"])
