"""Derives table.txt, and the names that regions go by, from the package "holidays".

Run it with "go generate ./plugins/holiday-world". It needs that package, and
Unicode's CLDR where Debian's unicode-cldr-core puts it. table.go tells the format.
"""

import inspect
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from importlib.metadata import distribution, version
from pathlib import Path
from xml.etree import ElementTree

import holidays
from holidays import HolidayBase

HERE = Path(__file__).parent
CLDR = Path("/usr/share/unicode/cldr/common")
CLDR_COPYRIGHT = Path("/usr/share/doc/unicode-cldr-core/copyright")

# The package's lunar tables cover no more for India.
YEARS = range(2001, 2036)
# Later years are too far off for one-off holidays and changes of law to be known.
LAST_SETTLED = 2027
# A country that has swapped working days since then is taken to do so still.
SWAPS_SINCE = 2023

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]

# Places that the package has and ISO 3166-2 lacks: a code of our own, and what they lie in.
PLACES = {
    "São Paulo Capital": ("BR-SAO", "BR-SP"),
    "Augsburg": ("DE-AUG", "DE-BY"),
    "Andria": ("IT-AND", "IT-BT"),
    "Barletta": ("IT-BAR", "IT-BT"),
    "Cesena": ("IT-CES", "IT-FC"),
    "Forli": ("IT-FOR", "IT-FC"),
    "Pesaro": ("IT-PES", "IT-PU"),
    "Trani": ("IT-TRA", "IT-BT"),
    "Urbino": ("IT-URB", "IT-PU"),
    "South Canterbury": ("NZ-STC", "NZ-CAN"),
}

# These categories close no workplace.
NO_DAY_OFF = {"school", "unofficial", "workday"}

# The package counts Japan's day between two holidays as observed, though it stands in for none.
BETWEEN_HOLIDAYS = "国民の休日"

NOTES = {
    "BD": "The source lacks Eid and the other religious holidays, so the count of working days is too high.",
    "GB": "Only the bank holidays of all four nations. Ask for GB-ENG, GB-NIR, GB-SCT or GB-WLS.",
    "US": "Federal holidays only, without one-off federal closures such as 2025-01-09.",
}


@dataclass(frozen=True, order=True)
class Label:
    kind: str
    estimated: bool
    name: str
    english: str


@dataclass
class Region:
    days: dict[date, Label]
    weekends: list[tuple[date, str]]


def load(country: str, subdivision: str | None, years: Iterable[int], **options: object) -> HolidayBase:
    entity = getattr(holidays, country).get_entity()
    accepted = inspect.signature(entity.__init__).parameters
    # Sweden would list every Sunday, and a few countries would not mark their estimates.
    wishes = {"include_sundays": False, "islamic_show_estimated": True}
    options |= {key: value for key, value in wishes.items() if key in accepted}
    options.setdefault("language", entity.default_language)
    calendar: HolidayBase = entity(subdiv=subdivision, years=years, expand=False, **options)
    return calendar


def covered_years(country: str) -> range:
    """Leaves out the years for which the package has no rules, or warns of its own."""
    years = []
    for year in YEARS:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            calendar = load(country, None, [year])
        if calendar.start_year <= year <= calendar.end_year and not caught:
            years.append(year)
    if years != list(range(years[0], years[-1] + 1)):
        raise ValueError(f"{country} has a gap in its years")
    return range(years[0], years[-1] + 1)


def estimated_days(english: HolidayBase) -> set[date]:
    days = {day for day, name in english.items() if "estimated)" in name}
    if english.country == "SA":
        # The package leaves the fourth day of Eid al-Fitr unmarked, and the days that make up for a weekend in it.
        feast = {day for day, name in english.items() if "Eid al-Fitr" in name}
        days |= {day for day in feast if any(abs(day - marked).days <= 7 for marked in feast & days)}
    return days


def read_region(country: str, subdivision: str | None, years: range, **options: object) -> Region:
    # A day at the turn of the year can be observed, or worked, in the other year.
    wider = range(years.start - 1, years.stop + 1)
    local = load(country, subdivision, wider, **options)
    actual = load(country, subdivision, wider, observed=False, **options)
    is_english = (local.default_language or "en").startswith("en")
    english = local if is_english else load(country, subdivision, wider, language="en_US", **options)

    estimated = estimated_days(english)
    days = {
        day: Label(
            "holiday" if day in actual or name == BETWEEN_HOLIDAYS else "observed",
            day in estimated,
            name,
            english[day],
        )
        for day, name in local.items()
    }
    feasts = [day for day in days if "substituted from" not in english[day]]
    for worked in local.weekend_workdays:
        # It pays for the holiday that is nearest to the day given in exchange.
        spelt = worked.strftime(english.tr(getattr(english, "substituted_date_format")))
        given = next((day for day, name in english.items() if spelt in name), worked)
        feast = min(feasts, key=lambda day: (abs(day - given), day))
        days[worked] = Label("makeup_workday", False, local[feast], english[feast])

    weekends: list[tuple[date, str]] = []
    day = date(years.start, 1, 1)
    while day.year in years:
        names = " ".join(WEEKDAYS[i] for i in sorted(local._get_weekend(day)))
        if not weekends or weekends[-1][1] != names:
            weekends.append((day, names))
        day += timedelta(days=1)
    return Region({day: label for day, label in days.items() if day.year in years}, weekends)


def spell_dates(dates: Iterable[date]) -> str:
    runs: list[list[date]] = []
    for day in sorted(dates, key=lambda day: (day.month, day.day, day.year)):
        last = runs[-1][-1] if runs else date.min
        if (last.year + 1, last.month, last.day) == (day.year, day.month, day.day):
            runs[-1].append(day)
        else:
            runs.append([day])
    return " ".join(f"{run[0]:%y%m%d}" + (f"-{run[-1]:%y}" if len(run) > 1 else "") for run in sorted(runs))


def differences(region: Region, parent: Region) -> Iterator[str]:
    if region.weekends != parent.weekends:
        yield from (f"weekend\t{day:%y%m%d}\t{names}" for day, names in region.weekends)
    if lacking := parent.days.keys() - region.days.keys():
        yield f"without\t{spell_dates(lacking)}"
    dates = defaultdict(list)
    for day, label in region.days.items():
        if parent.days.get(day) != label:
            dates[label].append(day)
    for label in sorted(dates):
        kind = label.kind + ("?" if label.estimated else "")
        english = "" if label.english == label.name else label.english
        yield f"{kind}\t{label.name}\t{english}\t{spell_dates(dates[label])}"


def code_of(country: str, subdivision: str) -> str:
    if re.fullmatch("[A-Z0-9]{1,3}", subdivision):
        return f"{country}-{subdivision}"
    return PLACES[subdivision][0]


def country_lines(country: str, subdivisions: list[str]) -> Iterator[str]:
    years = covered_years(country)
    regions = {country: read_region(country, None, years)}
    swapped = [day.year for day, label in regions[country].days.items() if "substituted from" in label.english]
    last_swap = max(swapped, default=0)
    settled = last_swap if last_swap >= SWAPS_SINCE else LAST_SETTLED
    yield f"country\t{country}\t{years[0]}\t{years[-1]}\t{settled}"
    if country in NOTES:
        yield f"note\t{NOTES[country]}"
    others = set(load(country, None, []).supported_categories) - NO_DAY_OFF - {"public"}
    if others and country != "DE":  # Its one other category is laid out as parts, below.
        yield "others\t" + ", ".join(sorted(others)).replace("_", " ")
    yield from differences(regions[country], Region({}, []))

    for subdivision in sorted(subdivisions, key=lambda name: (name in PLACES, name)):
        code, parent = code_of(country, subdivision), country
        known_as = code
        if subdivision in PLACES:
            parent, known_as = PLACES[subdivision][1], f"{subdivision} ({code})"
        regions[code] = read_region(country, subdivision, years)
        yield f"part\t{code}\t{parent}\t{known_as}"
        yield from differences(regions[code], regions[parent])
        if country == "DE":
            catholic = read_region(country, subdivision, years, categories=("public", "catholic"))
            if catholic != regions[code]:
                yield f"part\t\t{code}\tsome Catholic municipalities"
                yield from differences(catholic, regions[code])


def cldr_names(folder: str, language: str, tag: str) -> Iterator[tuple[str, str]]:
    file = CLDR / folder / f"{language}.xml"
    if file.exists():
        for element in ElementTree.parse(file).iter(tag):
            code = element.attrib["type"].upper()
            if element.text:
                yield (code if tag == "territory" else f"{code[:2]}-{code[2:]}"), element.text


def name_lines(countries: Iterable[str]) -> Iterator[str]:
    """Names each region in English, in Chinese and in its own languages."""
    names: dict[str, set[str]] = {}
    speakers = defaultdict(set)
    for country in countries:
        calendar = load(country, None, [])
        names[country] = set()
        for subdivision, aliases in calendar.get_subdivision_aliases().items():
            names[code_of(country, subdivision)] = {*aliases, *({subdivision} & PLACES.keys())}
        for language in ("en", "zh", "zh_Hant", (calendar.default_language or "en").split("_")[0]):
            speakers[language].add(country)
    for _, country, alpha3, *_ in holidays.registry.COUNTRIES.values():
        names[country].add(alpha3)
    for language, among in speakers.items():
        for folder, tag in (("main", "territory"), ("subdivisions", "subdivision")):
            for code, name in cldr_names(folder, language, tag):
                if code in names and code[:2] in among:
                    names[code].add(name.rstrip("¹²³"))
    english = dict(reversed([*cldr_names("main", "en", "territory"), *cldr_names("subdivisions", "en", "subdivision")]))
    for code in sorted(names):
        first = english.get(code, min(names[code], key=lambda name: (-len(name), name), default=code))
        yield "\t".join([code, first, *sorted(names[code] - {first})])


def write(file: Path, credit: str, lines: Iterable[str]) -> None:
    header = f"Generated by plugins/holiday-world/generate.py. DO NOT EDIT.\n\n{credit}"
    comment = [f"# {line}".rstrip() for line in header.splitlines()]
    file.write_text("\n".join([*comment, *lines, ""]), encoding="utf-8", newline="\n")


def main() -> None:
    warnings.simplefilter("ignore")  # covered_years heeds them.
    countries = dict(sorted(holidays.list_supported_countries(include_aliases=False).items()))
    licence = distribution("holidays").read_text("licenses/LICENSE")
    credit = f"Derived from version {version('holidays')} of https://github.com/vacanza/holidays, under this licence:\n\n{licence}"
    table = [f"version\t{version('holidays')}"]
    for country, subdivisions in countries.items():
        if country != "CN":  # holiday-cn has it, from the notices themselves.
            table += country_lines(country, subdivisions)
    write(HERE / "table.txt", credit, table)

    notice = re.search(r"COPYRIGHT AND PERMISSION NOTICE.*?holder\.\n", CLDR_COPYRIGHT.read_text("utf-8"), re.DOTALL)
    release = re.search(r'cldrVersion CDATA #FIXED "(\S+)"', (CLDR / "dtd/ldml.dtd").read_text("utf-8"))
    if not notice or not release:
        raise ValueError("CLDR's licence or version is not where it was")
    terms = re.sub(r"(?m)^ \.?", "", notice[0])
    credit += f"\nMost names are from Unicode's CLDR {release[1]}:\n\n{terms}"
    write(HERE / "../../sdk/internal/regions/names.txt", credit, name_lines(countries))


if __name__ == "__main__":
    main()
