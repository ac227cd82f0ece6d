name: Finance
channel: "#data-ops"
members:
  finance-lead: {email: lead@example.com, slack: U01LEAD, role: admin}
  analyst: {email: analyst@example.com, slack: U03ANALYST}
