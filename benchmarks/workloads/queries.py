"""Jobs with joins and aggregates, each written three times: with Python functions, in Polars, and in SQL.

The tables are generated from a seed. Those of the TPC-H queries have that benchmark's columns and ranges of values,
but they are not the output of its generator, and the timings are not TPC-H results.
"""

import operator

import numpy as np
import polars as pl


def _write(path, **columns):
    pl.DataFrame(columns).write_csv(path)


def _random(seed):
    rng = np.random.default_rng(seed)

    def pick(words, size):
        return pl.Series(list(words)).gather(rng.integers(0, len(words), size))

    return rng, pick


def _applied(frame, function):
    return frame.apply(function, axis=1)


# Flights: three joins, of which two keep the rows that have no match, and some work on text.


def write_flights(folder, rows):
    rng, pick = _random(1)
    letters = "ABCDEFGH"
    carriers = [a + b for a in letters[:5] for b in letters[:5]]
    airports = [a + b + c for a in letters for b in letters for c in letters]
    known = airports[:480]
    _write(
        folder / "carriers.csv",
        carrier=carriers[:24],
        description=[f"{code} Air Lines Inc. ({1930 + n} - )" for n, code in enumerate(carriers[:24])],
    )
    _write(
        folder / "airports.csv",
        code=known,
        airport=[f"{code} FIELD" for code in known],
        altitude=rng.integers(0, 7000, len(known)),
    )
    cities = [f"{code.title()}ton, {code[:2]}" for code in airports]
    origin = rng.integers(0, len(airports), rows)
    _write(
        folder / "flights.csv",
        id=range(rows),
        year=rng.integers(2015, 2025, rows),
        month=rng.integers(1, 13, rows),
        day=rng.integers(1, 29, rows),
        carrier=pick(carriers, rows),
        number=rng.integers(1, 7000, rows),
        origin=[airports[n] for n in origin],
        origin_city=[cities[n] for n in origin],
        destination=pick(airports, rows),
        departure=rng.integers(0, 24, rows) * 100 + rng.integers(0, 60, rows),
        delay=rng.integers(-20, 180, rows),
        miles=rng.integers(80, 2800, rows),
        cancelled=(rng.random(rows) < 0.02).astype(int),
    )


def has_flown(row):
    return not row["cancelled"]


def clock(departure):
    return f"{departure // 100:02}:{departure % 100:02}"


def state(city):
    return city[city.rfind(",") + 1 :].strip()


def airline(description):
    return description[: description.rfind("(")].replace("Inc.", "").strip()


def metres(miles):
    return miles * 1609344 // 1000


FLIGHT_COLUMNS = [
    "id",
    "description",
    "departure",
    "origin_city",
    "miles",
    "delay",
    "airport",
    "airport_to",
    "altitude_to",
]


def flights_in_augury(augury, folder):
    airports = augury.read_csv(folder / "airports.csv")
    (
        augury.read_csv(folder / "flights.csv")
        .filter(has_flown)
        .map_column("departure", clock)
        .map_column("origin_city", state)
        .map_column("miles", metres)
        .join(augury.read_csv(folder / "carriers.csv").map_column("description", airline), "carrier")
        .join(airports, "origin", "left", "code")
        .join(airports, "destination", "left", "code", suffix="_to")
        .select(*FLIGHT_COLUMNS)
        .to_csv(folder / "out.csv")
    )


def flights_in_pandas(pd, folder):
    flights, carriers = pd.read_csv(folder / "flights.csv"), pd.read_csv(folder / "carriers.csv")
    airports = pd.read_csv(folder / "airports.csv", dtype={"altitude": "Int64"})
    flights = flights[_applied(flights, has_flown)]
    for name, function in ("departure", clock), ("origin_city", state), ("miles", metres):
        flights[name] = flights[name].apply(function)
    carriers["description"] = carriers["description"].apply(airline)
    flights = flights.merge(carriers, on="carrier").merge(airports, "left", left_on="origin", right_on="code")
    flights = flights.merge(airports, "left", left_on="destination", right_on="code", suffixes=("", "_to"))
    flights[FLIGHT_COLUMNS].to_csv(folder / "out.csv", index=False)


def flights_in_polars(_, folder):
    airports, time = pl.scan_csv(folder / "airports.csv"), pl.col("departure")
    name = (
        pl.col("description").str.replace(r"\([^(]*$", "").str.replace_all("Inc.", "", literal=True).str.strip_chars()
    )
    (
        pl.scan_csv(folder / "flights.csv")
        .filter(pl.col("cancelled") == 0)
        .with_columns(
            departure=(time // 100).cast(str).str.zfill(2) + ":" + (time % 100).cast(str).str.zfill(2),
            origin_city=pl.col("origin_city").str.split(",").list.last().str.strip_chars(),
            miles=pl.col("miles") * 1609344 // 1000,
        )
        .join(pl.scan_csv(folder / "carriers.csv").with_columns(name), on="carrier")
        .join(airports, left_on="origin", right_on="code", how="left")
        .join(airports, left_on="destination", right_on="code", how="left", suffix="_to")
        .select(FLIGHT_COLUMNS)
        .sink_csv(folder / "out.csv")
    )


def flights_in_duckdb(duckdb, folder):
    query = r"""
        SELECT id, name AS description, printf('%02d:%02d', departure // 100, departure % 100) AS departure,
            trim(split_part(origin_city, ',', -1)) AS origin_city, miles * 1609344 // 1000 AS miles, delay,
            a.airport, b.airport AS airport_to, b.altitude AS altitude_to
        FROM flights
        JOIN (
            SELECT carrier, trim(replace(regexp_replace(description, '\([^(]*$', ''), 'Inc.', '')) AS name FROM carriers
        ) USING (carrier)
        LEFT JOIN airports a ON origin = a.code
        LEFT JOIN airports b ON destination = b.code
        WHERE cancelled = 0
    """
    _sql(duckdb, folder, query, "flights", "carriers", "airports").write_csv(str(folder / "out.csv"))


def _sql(duckdb, folder, query, *tables):
    for table in tables:
        duckdb.read_csv(str(folder / f"{table}.csv")).create_view(table)
    return duckdb.sql(query)


# TPC-H query 6, a selective sum, and query 19, a join under a long condition.


def write_sales(folder, rows):
    rng, pick = _random(2)
    parts = max(rows // 30, 1)
    remarks = [
        f"{a} {b} {c}"
        for a in ("late", "fragile", "regular")
        for b in ("pallets", "crates")
        for c in ("wait at the gate", "go first")
    ]
    _write(
        folder / "part.csv",
        p_partkey=range(1, parts + 1),
        p_name=pick(["steel blue bracket", "plain copper hinge", "dark olive washer"], parts),
        p_mfgr=pick([f"Manufacturer#{n}" for n in range(1, 6)], parts),
        p_brand=pick([f"Brand#{m}{n}" for m in range(1, 6) for n in range(1, 6)], parts),
        p_type=pick(["SMALL PLATED TIN", "LARGE BRUSHED STEEL", "PROMO POLISHED BRASS"], parts),
        p_size=rng.integers(1, 51, parts),
        p_container=pick(
            [
                f"{size} {kind}"
                for size in ("SM", "MED", "LG", "JUMBO", "WRAP")
                for kind in ("CASE", "BOX", "BAG", "JAR", "PKG", "PACK", "CAN", "DRUM")
            ],
            parts,
        ),
        p_retailprice=rng.integers(90_000, 210_000, parts) / 100,
        p_comment=pick(remarks, parts),
    )
    quantity, shipped = rng.integers(1, 51, rows), np.datetime64("1992-01-02") + rng.integers(0, 2526, rows)
    _write(
        folder / "lineitem.csv",
        l_orderkey=np.arange(rows) // 4 + 1,
        l_partkey=rng.integers(1, parts + 1, rows),
        l_suppkey=rng.integers(1, 10_001, rows),
        l_linenumber=np.arange(rows) % 4 + 1,
        l_quantity=quantity,
        l_extendedprice=quantity * rng.integers(90_000, 210_000, rows) / 100,
        l_discount=rng.integers(0, 11, rows) / 100,
        l_tax=rng.integers(0, 9, rows) / 100,
        l_returnflag=pick("ANR", rows),
        l_linestatus=pick("FO", rows),
        l_shipdate=shipped,
        l_commitdate=shipped + rng.integers(-60, 60, rows),
        l_receiptdate=shipped + rng.integers(1, 31, rows),
        l_shipinstruct=pick(["DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN"], rows),
        l_shipmode=pick(["REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"], rows),
        l_comment=pick(remarks, rows),
    )


def is_forecast(row):
    return (
        "1994-01-01" <= row["l_shipdate"] < "1995-01-01"
        and 0.05 <= row["l_discount"] <= 0.07
        and row["l_quantity"] < 24
    )


def discount(row):
    return row["l_extendedprice"] * row["l_discount"]


def q6_in_augury(augury, folder):
    return (
        augury.read_csv(folder / "lineitem.csv")
        .filter(is_forecast)
        .map(discount)
        .aggregate(0.0, operator.add, operator.add)
        .collect()[0]
    )


def q6_in_pandas(pd, folder):
    items = pd.read_csv(folder / "lineitem.csv", usecols=["l_shipdate", "l_discount", "l_quantity", "l_extendedprice"])
    return _total(items[_applied(items, is_forecast)], discount)


def _total(frame, function):
    return float(_applied(frame, function).sum()) if len(frame) else 0.0


def q6_in_polars(_, folder):
    day, rate = pl.col("l_shipdate"), pl.col("l_discount")
    items = pl.scan_csv(folder / "lineitem.csv").filter(
        day >= "1994-01-01", day < "1995-01-01", rate.is_between(0.05, 0.07), pl.col("l_quantity") < 24
    )
    return items.select((pl.col("l_extendedprice") * rate).sum()).collect(engine="streaming").item()


def q6_in_duckdb(duckdb, folder):
    query = """
        SELECT sum(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24
    """
    return _sql(duckdb, folder, query, "lineitem").fetchall()[0][0] or 0.0


# For each brand: its containers, the least quantity and the largest size.
OFFERS = {
    "Brand#12": (("SM CASE", "SM BOX", "SM PACK", "SM PKG"), 1, 5),
    "Brand#23": (("MED BAG", "MED BOX", "MED PKG", "MED PACK"), 10, 10),
    "Brand#34": (("LG CASE", "LG BOX", "LG PACK", "LG PKG"), 20, 15),
}


def is_flown_and_handed_over(row):
    return row["l_shipmode"] in ("AIR", "AIR REG") and row["l_shipinstruct"] == "DELIVER IN PERSON"


def is_on_offer(row):
    if row["p_brand"] not in OFFERS:
        return False
    containers, least, largest = OFFERS[row["p_brand"]]
    return (
        row["p_container"] in containers and least <= row["l_quantity"] <= least + 10 and 1 <= row["p_size"] <= largest
    )


def revenue(row):
    return row["l_extendedprice"] * (1 - row["l_discount"])


PART_COLUMNS = ["p_partkey", "p_brand", "p_container", "p_size"]


def q19_in_augury(augury, folder):
    parts = augury.read_csv(folder / "part.csv").select(*PART_COLUMNS)
    items = (
        augury.read_csv(folder / "lineitem.csv")
        .filter(is_flown_and_handed_over)
        .join(parts, "l_partkey", right_on="p_partkey")
    )
    return items.filter(is_on_offer).map(revenue).aggregate(0.0, operator.add, operator.add).collect()[0]


def q19_in_pandas(pd, folder):
    items = pd.read_csv(
        folder / "lineitem.csv",
        usecols=["l_partkey", "l_quantity", "l_extendedprice", "l_discount", "l_shipinstruct", "l_shipmode"],
    )
    parts = pd.read_csv(folder / "part.csv", usecols=PART_COLUMNS)
    items = items[_applied(items, is_flown_and_handed_over)].merge(parts, left_on="l_partkey", right_on="p_partkey")
    return _total(items[_applied(items, is_on_offer)], revenue)


def q19_in_polars(_, folder):
    offers = (
        (pl.col("p_brand") == brand)
        & pl.col("p_container").is_in(containers)
        & pl.col("l_quantity").is_between(least, least + 10)
        & pl.col("p_size").is_between(1, largest)
        for brand, (containers, least, largest) in OFFERS.items()
    )
    items = pl.scan_csv(folder / "lineitem.csv").filter(
        pl.col("l_shipmode").is_in(["AIR", "AIR REG"]), pl.col("l_shipinstruct") == "DELIVER IN PERSON"
    )
    items = items.join(pl.scan_csv(folder / "part.csv"), left_on="l_partkey", right_on="p_partkey").filter(
        pl.any_horizontal(offers)
    )
    return (
        items.select((pl.col("l_extendedprice") * (1 - pl.col("l_discount"))).sum()).collect(engine="streaming").item()
    )


def q19_in_duckdb(duckdb, folder):
    offers = " OR ".join(
        f"(p_brand = '{brand}' AND p_container IN {containers} "
        f"AND l_quantity BETWEEN {least} AND {least + 10} AND p_size BETWEEN 1 AND {largest})"
        for brand, (containers, least, largest) in OFFERS.items()
    )
    query = f"""
        SELECT sum(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN part ON l_partkey = p_partkey
        WHERE l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON' AND ({offers})
    """
    return _sql(duckdb, folder, query, "lineitem", "part").fetchall()[0][0] or 0.0


# For each name: what writes its tables, and a function for each library. One that returns None has written out.csv.
QUERIES = {
    "flights": (
        write_flights,
        {
            "augury": flights_in_augury,
            "pandas": flights_in_pandas,
            "polars": flights_in_polars,
            "duckdb": flights_in_duckdb,
        },
    ),
    "q6": (
        write_sales,
        {"augury": q6_in_augury, "pandas": q6_in_pandas, "polars": q6_in_polars, "duckdb": q6_in_duckdb},
    ),
    "q19": (
        write_sales,
        {"augury": q19_in_augury, "pandas": q19_in_pandas, "polars": q19_in_polars, "duckdb": q19_in_duckdb},
    ),
}
