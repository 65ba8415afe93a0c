"""One table in two forms: with structs and lists, and flat."""

import numpy as np
import pyarrow as pa


def _tables(n_rows=400):
    random = np.random.default_rng(0)
    no_address, no_geo, no_list, no_value = random.random((4, n_rows)) < 0.06
    age, zone = random.integers(18, 80, n_rows), random.integers(0, 4, n_rows)
    city, lat = random.choice(["Oslo", "Lima", "Pune"], n_rows), random.normal(size=n_rows)
    vectors, pairs = random.random((n_rows, 3), np.float32), random.integers(0, 3, (n_rows, 2))
    score = (city == "Oslo") + lat / 2 + vectors @ [1, -2, 1] + pairs[:, 1] / 2 + zone / 4
    y = np.where(score > 1, "yes", "no")
    geo = pa.StructArray.from_arrays([lat, zone], ["lat", "zone"], mask=pa.array(no_geo))
    lists = [[a, None if gap else b, c] for (a, b, c), gap in zip(vectors.tolist(), no_value, strict=True)]
    nested = {
        "age": age,
        "address": pa.StructArray.from_arrays([city, geo], ["city", "geo"], mask=pa.array(no_address)),
        "embedding": pa.array(lists, pa.list_(pa.float32()), mask=no_list),
        "pair": pa.FixedSizeListArray.from_arrays(pairs.ravel(), 2),
    }
    flat = {
        "age": age,
        "address.city": pa.array(city, mask=no_address),
        "address.geo.lat": pa.array(lat, mask=no_address | no_geo),
        "address.geo.zone": pa.array(zone, mask=no_address | no_geo),
        **{
            f"embedding[{i}]": pa.array(vectors[:, i], mask=no_list | (no_value & (i == 1))) for i in range(3)
        },
        **{f"pair[{i}]": pairs[:, i] for i in range(2)},
    }
    return pa.table(nested | {"y": y}), pa.table(flat | {"y": y})


NESTED, FLAT = _tables()
