// Package kubernetes holds the DaemonSet against Kubernetes' own types. It is a module of its own, which keeps them out of
// the command's dependencies.
package kubernetes

import (
	"bytes"
	_ "embed"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
)

//go:embed daemonset.yaml
var manifest []byte

func decode(text []byte) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	if err := apps.AddToScheme(scheme); err != nil {
		return nil, err
	}
	object, _, err := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true}).Decode(text, nil, nil)
	return object, err
}

func load(t *testing.T) (*apps.DaemonSet, *core.PodSpec, *core.Container) {
	t.Helper()
	object, err := decode(manifest)
	if err != nil {
		t.Fatal(err)
	}
	set := object.(*apps.DaemonSet)
	pod := &set.Spec.Template.Spec
	if len(pod.Containers) != 1 || len(pod.InitContainers) != 0 {
		t.Fatal("want one container")
	}
	return set, pod, &pod.Containers[0]
}

func flag(c *core.Container, name string) string {
	for _, arg := range c.Args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

func size(t *testing.T, c *core.Container, name string) int64 {
	t.Helper()
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(flag(c, name), "B"))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return quantity.Value()
}

func is(want bool, field *bool) bool { return field != nil && *field == want }

func TestDecodingIsStrict(t *testing.T) {
	if _, err := decode(bytes.Replace(manifest, []byte("hostNetwork"), []byte("hostnetwork"), 1)); !runtime.IsStrictDecodingError(err) {
		t.Errorf("a misspelt field gives %v", err)
	}
}

func TestSelectorMatchesThePods(t *testing.T) {
	set, _, _ := load(t)
	selector, err := meta.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil || selector.Empty() || !selector.Matches(labels.Set(set.Spec.Template.Labels)) {
		t.Errorf("%v does not select %v: %v", selector, set.Spec.Template.Labels, err)
	}
}

func TestPodHasOnlyWhatACaptureNeeds(t *testing.T) {
	_, pod, c := load(t)
	security := c.SecurityContext
	for want, met := range map[string]bool{
		"the host's network":        pod.HostNetwork,
		"no more of the host":       !pod.HostPID && !pod.HostIPC && !slices.ContainsFunc(pod.Volumes, func(v core.Volume) bool { return v.EmptyDir == nil }),
		"no token":                  is(false, pod.AutomountServiceAccountToken),
		"a user other than root":    is(true, pod.SecurityContext.RunAsNonRoot),
		"no way to more privileges": is(false, security.AllowPrivilegeEscalation) && !is(true, security.Privileged),
		"a read-only root":          is(true, security.ReadOnlyRootFilesystem),
		"only NET_RAW": slices.Equal(security.Capabilities.Drop, []core.Capability{"ALL"}) &&
			slices.Equal(security.Capabilities.Add, []core.Capability{"NET_RAW"}),
		"no report on the network": flag(c, "--serve") == "",
	} {
		if !met {
			t.Error("want", want)
		}
	}
}

func TestMemoryCoversTheFlags(t *testing.T) {
	_, _, c := load(t)
	const uncounted = 128 << 20 // docs/limits.md has what lies outside --max-memory.
	need := size(t, c, "--max-memory") + size(t, c, "--ring-size") + uncounted
	request, limit := c.Resources.Requests.Memory().Value(), c.Resources.Limits.Memory().Value()
	if request != limit || limit < need || limit > need*3/2 {
		t.Errorf("the request is %d and the limit %d, for a need of %d", request, limit, need)
	}
}

func TestWhatIsWrittenHasAVolume(t *testing.T) {
	_, pod, c := load(t)
	for path, room := range map[string]int64{"/tmp/": 0, flag(c, "--incidents"): 2 * size(t, c, "--incidents-size")} {
		m := slices.IndexFunc(c.VolumeMounts, func(m core.VolumeMount) bool { return strings.HasPrefix(path, m.MountPath+"/") && !m.ReadOnly })
		v := slices.IndexFunc(pod.Volumes, func(v core.Volume) bool { return m >= 0 && v.Name == c.VolumeMounts[m].Name })
		if v < 0 {
			t.Fatalf("%s is on the read-only root", path)
		}
		if limit := pod.Volumes[v].EmptyDir.SizeLimit; limit != nil && limit.Value() < room {
			t.Errorf("%s has only %v", path, limit)
		}
	}
}
