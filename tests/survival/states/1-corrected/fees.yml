source: fees.csv
steps:
  - name: publish
    output: out/fees.xlsx
  - name: mail
    send: {to: [reports@bank.example]}
