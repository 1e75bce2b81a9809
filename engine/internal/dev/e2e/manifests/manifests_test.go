// Package manifests checks docs/deploy against Kubernetes' own types. It is a module of its own, so that evsnow does not depend on them.
package manifests

import (
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// decode refuses an unknown field, or one in the wrong case, as the API server does.
func decode(text string) (objects []runtime.Object, _ error) {
	scheme := runtime.NewScheme()
	must(0, new(runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme)).AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for document := range strings.SplitSeq(text, "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func TestTheManifestsDecodeAndFitTogether(t *testing.T) {
	text := string(must(os.ReadFile("../../../../../docs/deploy/kubernetes.yml")))
	if _, err := decode(strings.Replace(text, "readOnlyRootFilesystem", "readOnlyRootFileSystem", 1)); err == nil {
		t.Error("a misspelt field is taken")
	}
	objects := must(decode(text))
	settings, set := objects[0].(*core.ConfigMap), objects[1].(*apps.StatefulSet).Spec
	service, budget := objects[2].(*core.Service), objects[3].(*policy.PodDisruptionBudget)
	pod, container := set.Template, set.Template.Spec.Containers[0]

	for _, selector := range []*meta.LabelSelector{set.Selector, budget.Spec.Selector, {MatchLabels: service.Spec.Selector}} {
		if !must(meta.LabelSelectorAsSelector(selector)).Matches(labels.Set(pod.Labels)) {
			t.Errorf("%v selects no pod", selector)
		}
	}
	volumes := []string{set.VolumeClaimTemplates[0].Name}
	for _, volume := range pod.Spec.Volumes {
		volumes = append(volumes, volume.Name)
	}
	for _, mount := range container.VolumeMounts {
		if !slices.Contains(volumes, mount.Name) {
			t.Errorf("there is no volume %s", mount.Name)
		}
	}
	for _, port := range []string{
		container.LivenessProbe.HTTPGet.Port.StrVal, container.ReadinessProbe.HTTPGet.Port.StrVal, service.Spec.Ports[0].TargetPort.StrVal,
	} {
		if port != container.Ports[0].Name {
			t.Errorf("there is no port %q", port)
		}
	}
	if pod.Spec.Volumes[0].ConfigMap.Name != settings.Name || set.ServiceName != service.Name {
		t.Error("the StatefulSet names another ConfigMap or Service")
	}
}
