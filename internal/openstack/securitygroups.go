package openstack

import (
	"context"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

// SecurityGroups lists the project's security groups, or those with any of some names.
func (c *Client) SecurityGroups(ctx context.Context, names ...string) ([]groups.SecGroup, error) {
	r, err := c.inProject(ctx, neutron, "security-groups")
	switch {
	case err != nil:
		return nil, err
	case len(names) > 0:
		return listAny[groups.SecGroup](ctx, c, "security_group_list", r, "name", names)
	}
	return list[groups.SecGroup](ctx, c, "security_group_list", r)
}

// SecurityGroupsByID lists some security groups, leaving out those it cannot see.
func (c *Client) SecurityGroupsByID(ctx context.Context, ids []string) ([]groups.SecGroup, error) {
	return listAny[groups.SecGroup](ctx, c, "security_group_list", read{service: neutron, lane: networkLane, path: "security-groups"}, "id", ids)
}

// CreateSecurityGroup makes a group, which starts with Neutron's default rules.
func (c *Client) CreateSecurityGroup(ctx context.Context, opts groups.CreateOpts) (groups.SecGroup, error) {
	return create(ctx, c, "security_group_create", neutron, func(ctx context.Context, client sdkClient) (*groups.SecGroup, error) {
		return groups.Create(ctx, client, opts).Extract()
	})
}

// DeleteSecurityGroup deletes a group that no port has.
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return c.remove(ctx, "security_group_delete", neutron, func(ctx context.Context, client sdkClient) error {
		return groups.Delete(ctx, client, id).Err
	})
}

// CreateRule adds a rule to a security group.
func (c *Client) CreateRule(ctx context.Context, opts rules.CreateOpts) error {
	return c.write(ctx, "security_group_rule_create", neutron, func(ctx context.Context, client sdkClient) error {
		return rules.Create(ctx, client, opts).Err
	})
}

// DeleteRule removes a rule from its security group.
func (c *Client) DeleteRule(ctx context.Context, id string) error {
	return c.remove(ctx, "security_group_rule_delete", neutron, func(ctx context.Context, client sdkClient) error {
		return rules.Delete(ctx, client, id).Err
	})
}
