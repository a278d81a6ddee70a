# As the dashboard offers it for download.
clouds:
  openstack:
    auth:
      auth_url: https://keystone.example.com:5000/v3
      username: "demo"
      password: "p#ss;word"
      project_id: p1
      project_name: "team"
      user_domain_name: "Default"
    region_name: "RegionOne"
    interface: "public"
    identity_api_version: 3
