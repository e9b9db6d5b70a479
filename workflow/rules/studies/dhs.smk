CHAPTERS["dhs"] = Tutorial(data=["ZZMR61FL.DTA"])
