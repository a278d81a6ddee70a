package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/pflag"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// cloudFlags are those that the commands share with the controller.
type cloudFlags struct {
	cloudConfig, clusterName string
	cloudNames               []string
}

func (f *cloudFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.cloudConfig, "cloud-config", "", "the cloud.conf or clouds.yaml `file` (required)")
	flags.StringSliceVar(&f.cloudNames, "cloud-name", nil, "the `name` of a further cloud that the controller is given; it repeats")
	flags.StringVar(&f.clusterName, "cluster-name", "kubernetes", "the `name` that the controller is given")
}

func (f *cloudFlags) load() (*config.Config, error) {
	if f.cloudConfig == "" {
		return nil, errNoConfig
	}
	return config.Load(f.cloudConfig, f.cloudNames...)
}

// newCloud returns an OpenStack client that refuses to write.
func newCloud(cfg *config.Config) *openstack.Client {
	return openstack.NewClient(cfg.Cloud, openstack.Options{GuardWrites: guard})
}

// newWritingCloud returns a client that does write.
func newWritingCloud(cfg *config.Config) *openstack.Client {
	return openstack.NewClient(cfg.Cloud, openstack.Options{})
}

// newFailedCloud returns a client that fails at once. It stands in for one of several clouds that
// has failed its check, so that the others are examined with no wait, and a name is still not matched.
func newFailedCloud(cfg *config.Config) *openstack.Client {
	return openstack.NewClient(cfg.Cloud, openstack.Options{Transport: failedCloud(cfg.Cloud.Name)})
}

type failedCloud string

func (name failedCloud) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, &openstack.Error{Kind: openstack.Unreachable, Message: fmt.Sprintf("the cloud %q has failed its own check, so it is not asked", string(name))}
}

// objectOf returns what the checks of a cloud have as their object. There is none unless there are several.
func objectOf(cfg *config.Config) string {
	if cfg.Cloud.IsOneOfSeveral {
		return cfg.Cloud.Name
	}
	return ""
}

// logIn returns a client for each cloud, and a failed check for each that does not work. It fails if none does.
func (s *session) logIn(ctx context.Context, cfg *config.Config, connect func(*config.Config) *openstack.Client) (clients []*openstack.Client, failures checks, _ error) {
	type login struct {
		client *openstack.Client
		err    error
	}
	all := cfg.All()
	logins := forEach(s, "clouds", all, func(own *config.Config) login {
		ctx := ctx
		if own.Cloud.IsOneOfSeveral {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, askTimeout)
			defer cancel()
		}
		client := connect(own)
		if err := client.Check(ctx); err != nil {
			return login{client: newFailedCloud(own), err: err}
		}
		return login{client: client}
	})
	for i, l := range logins {
		clients = append(clients, l.client)
		if l.err != nil {
			failures.report(failed, "login", objectOf(all[i]), match.Explain(l.err))
		}
	}
	if len(failures) == len(all) {
		return nil, nil, match.Explain(logins[0].err)
	}
	return clients, failures, nil
}
