"""One file for each contender, which runs in a process of its own.

A module here has a `VERSION` and a `prepare(job)`. That puts the data in the form the library likes
best, untimed, and returns the function to time, which returns an `Answer`.
"""
