"""A pipeline over a year of real flights."""

import shutil

from tests.support.processes import flights_file

PIPELINE = """
schedule: "0 6 1 * *"
source: flights.csv.zip
read: {empty_values: [NA]}
steps:
  - name: quality
    data_check:
      checks:
        - row_count: {exactly: 336776}
        - null_percent: {column: dep_time, less_than: 3}
        - null_percent: {column: tailnum, less_than: 1}
        - value_range: {column: dep_delay, at_most: 180, tolerance: 5}
        - custom: {sql: distance / air_time * 60 <= 600, tolerance: 1}
  - name: dedupe
    remove_duplicates: {only: [year, month, day, carrier, flight]}
  - name: totals
    sql: select origin, count(*) as flights from input group by origin order by origin
  - name: sign-off
    checkpoint: {type: approval, compare: [flights]}
  - name: publish
    output: out/flights.csv
"""
BY_ORIGIN = [["EWR", "120835"], ["JFK", "111269"], ["LGA", "104648"]]


def add_flights(project):
    project.write("flights.yml", PIPELINE)
    shutil.copyfile(flights_file(), project.folder / "flights.csv.zip")
