ANALYSES["districts"] = Analysis(
    data=["api.rda"],
    settings={
        "districts": COUNT | {"minimum": 20, "maximum": 700},
        "schools": COUNT | {"maximum": 50},
        "samples": COUNT | {"minimum": 2},
    },
)
CHAPTERS["districts"] = Chapter(analyses=["districts"])
