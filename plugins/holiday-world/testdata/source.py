"""Prints what the package "holidays" says of each region, as a line of JSON.

It shares nothing with generate.py, and uses only the package's public defaults.
"""

import json
import warnings
from datetime import date, timedelta
from importlib.metadata import version

import holidays

FIRST, LAST = 2001, 2035

warnings.simplefilter("ignore")
start = date(FIRST, 1, 1)
every_day = [start + timedelta(days=n) for n in range((date(LAST + 1, 1, 1) - start).days)]
years = range(FIRST - 1, LAST + 2)

for country, subdivisions in holidays.list_supported_countries(include_aliases=False).items():
    language = holidays.country_holidays(country).default_language
    for subdivision in (None, *subdivisions):
        local = english = holidays.country_holidays(country, subdivision, years, expand=False, language=language)
        if language and not language.startswith("en"):
            english = holidays.country_holidays(country, subdivision, years, expand=False, language="en_US")
        region = {
            "version": version("holidays"),
            "country": country,
            "subdivision": subdivision,
            "years": [local.start_year, local.end_year],
            "names": {day.isoformat(): [name, english[day]] for day, name in local.items()},
            "worked": "".join("1" if local.is_working_day(day) else "0" for day in every_day),
        }
        print(json.dumps(region))
