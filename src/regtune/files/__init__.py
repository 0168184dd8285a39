"""A path or a data frame in, a typed frame and its notes out. Nothing here knows of a model.

`sources` tells the format from the content, and one reader a format returns a `Table`, which gives
its rows as a `Frame` of typed `cells`. Text goes from `textfile` through `separators`, `records`
and `layout` to `delimited`, and `plain` types the columns that hold nothing but numbers.
"""
