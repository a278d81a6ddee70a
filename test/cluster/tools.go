package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Command returns a tool from $KUBEBUILDER_ASSETS, or else from $PATH. It knows
// of no cluster, whatever the developer's own kubeconfig holds.
func Command(tool string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), tool)); err == nil && !filepath.IsAbs(tool) {
		tool = path
	}
	cmd := exec.CommandContext(context.Background(), tool, args...) //nolint:gosec // The test's choice.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	return cmd
}

// Output runs a command to its end. An error holds what it printed.
func Output(cmd *exec.Cmd, input string) (string, error) {
	var stderr bytes.Buffer
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, output, &stderr)
	}
	return string(output), err
}

// Operate runs one of our binary's commands, with a kubeconfig unless that is empty.
func Operate(kubeconfig string, args ...string) (stdout, stderr string, exitCode int, _ error) {
	binary, err := Binary()
	if err != nil {
		return "", "", 0, err
	}
	var out, errOut bytes.Buffer
	cmd := Command(binary, args...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "OS_") || strings.HasPrefix(v, "KUBERNETES_") })
	cmd.Env = append(cmd.Env, "KUBECONFIG="+cmp.Or(kubeconfig, os.DevNull))
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		return "", "", 0, err
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode(), nil
}

// Render returns what the chart makes of some values, in YAML. Arguments go to helm.
func Render(values string, args ...string) (string, error) {
	chart := filepath.Join(Root(), "manifests", "chart")
	return Output(Command("helm", append([]string{"template", "ccm", chart, "--namespace=kube-system", "--values=-"}, args...)...), values)
}

func (t T) command(tool string, args ...string) *exec.Cmd {
	cmd := Command(tool, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+t.Kubeconfig, "KUBECACHEDIR="+filepath.Join(t.Dir, "cache"))
	return cmd
}

// Exec runs a tool as the cluster's administrator, and returns its output.
func (t T) Exec(input, tool string, args ...string) string {
	t.Helper()
	output, err := Output(t.command(tool, args...), input)
	require.NoError(t, err)
	return output
}

// Kubectl is Exec for kubectl.
func (t T) Kubectl(input string, args ...string) string {
	t.Helper()
	return t.Exec(input, "kubectl", args...)
}

// AccountKubeconfig returns a kubeconfig for the account cloud-controller-manager.
func (t T) AccountKubeconfig(namespace string) string {
	t.Helper()
	token, err := t.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), "cloud-controller-manager", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: t.Config.Host, CertificateAuthorityData: t.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	})
	require.NoError(t, err)
	return string(content)
}
