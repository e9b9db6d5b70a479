CHAPTERS["release"] = Tutorial(data=["eusilc.RData"])
