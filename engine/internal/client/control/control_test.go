package control

import "testing"

func TestEachAzureCloudHasItsOwnScope(t *testing.T) {
	for host, want := range map[string]string{
		"a.postgres.database.azure.com":         "https://ossrdbms-aad.database.windows.net/.default",
		"a.postgres.database.usgovcloudapi.net": "https://ossrdbms-aad.database.usgovcloudapi.net/.default",
		"a.postgres.database.ChinaCloudApi.cn":  "https://ossrdbms-aad.database.chinacloudapi.cn/.default",
	} {
		if got := tokenScope(host); got != want {
			t.Errorf("%s: %s", host, got)
		}
	}
}
