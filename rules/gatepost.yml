# The example project. Every other .yml file here is a pipeline.
name: Finance
timezone: America/New_York
channel: "#data-ops"
members:
  finance-lead: {email: lead@example.com, role: admin}
  analyst: {email: analyst@example.com}
parameters:
  min_rows: 10
environments:
  production: {min_rows: 50000}
