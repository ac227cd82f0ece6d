# A vendor drops a claims file into `landing` every working day, and then a marker.
feed:
  folder: landing
  files: claims_{date}.csv
  done_marker: claims_{date}.done
columns: {claim_id: id, claim_type: text, amount: currency}
controls:
  - arrival: {mode: cutoff, expected: "06:00", days: mon-fri, holidays: US, grace_minutes: 30, missing_after_minutes: 240}
  - structure: {format: true, non_empty: true}
  - schema_drift: {}
  - completeness: {step: source, at_least: 10}
steps:
  - name: publish
    output: out/claims_{date}.parquet
