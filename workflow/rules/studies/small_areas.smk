CHAPTERS["small_areas"] = Tutorial(data=["api.rda", "california-counties.geojson"])
