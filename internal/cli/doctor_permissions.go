package cli

import (
	"context"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/permissions"
	"github.com/openstack-ccm/openstack-ccm/internal/preview"
)

// checkPermissions asks what the controller's user may do. cfg is nil if the file does not load.
func (d *doctor) checkPermissions(ctx context.Context, client kubernetes.Interface, lease types.NamespacedName, cfg *config.Config) {
	user := d.user
	// An empty user asks about oneself, which is all that the controller's own pod may do.
	self, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil && self.Status.UserInfo.Username == user {
		user = ""
	}
	setup := permissions.Setup{Leases: []types.NamespacedName{lease}}
	missing, err := permissions.Missing(ctx, client, user, permissions.Needed(setup))
	// Before Kubernetes 1.28 there is no SelfSubjectReview, and only a refusal says who is asking.
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), fmt.Sprintf("User %q", d.user)) {
		user = ""
		missing, err = permissions.Missing(ctx, client, user, permissions.Needed(setup))
	}
	// The controller needs fewer permissions if it runs with --use-service-account-credentials.
	var missingWithAccounts []permissions.Permission
	if err == nil && len(missing) > 0 {
		setup.UsesServiceAccounts = true
		missingWithAccounts, err = permissions.Missing(ctx, client, user, permissions.Needed(setup))
	}
	var missingOptional []permissions.Permission
	if err == nil {
		missingOptional, err = permissions.Missing(ctx, client, user, permissions.Optional())
	}
	var missingForTaint []permissions.Permission
	if err == nil && cfg != nil && cfg.Nodes.OutOfService {
		missingForTaint, err = permissions.Missing(ctx, client, user, permissions.ForOutOfService())
	}
	names := namesOf(missing)
	const remedy = "Apply the RBAC of this release, or name the controller's user with --controller-user"
	switch {
	case err != nil:
		d.checks.add(warning, "permissions", "Run this as an administrator, or in the controller's pod", "those of %s cannot be checked: %v", d.user, err)
	case len(missing) == 0:
		d.checks.pass("permissions", "%s has all that the controller needs", d.user)
	case len(missingWithAccounts) > 0:
		d.checks.add(failed, "permissions", remedy, "%s may not %s", d.user, preview.JoinFirstFew(names))
	default:
		d.checks.add(warning, "permissions", "Unless the controller runs with --use-service-account-credentials, apply the RBAC of this release", "%s may not %s", d.user, preview.JoinFirstFew(names))
	}
	if len(missingOptional) > 0 {
		d.checks.add(warning, "permissions", "Apply the RBAC of this release, which takes effect with no restart",
			"%s may not %s, so load balancers do not follow the pods of Services with externalTrafficPolicy: Local", d.user, preview.JoinFirstFew(namesOf(missingOptional)))
	}
	if len(missingForTaint) > 0 {
		d.checks.add(warning, "permissions", "Set the chart's outOfServicePermissions, or apply manifests/examples/out-of-service-rbac.yaml",
			"%s may not %s, so an out-of-service taint is lifted by the Node's own status alone", d.user, preview.JoinFirstFew(namesOf(missingForTaint)))
	}
}

func namesOf(all []permissions.Permission) (names []string) {
	for _, p := range all {
		names = append(names, p.String())
	}
	return names
}
