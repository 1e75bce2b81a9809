package config

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAccounts(t *testing.T) {
	for text, want := range map[string]string{
		"myorg-my_acct":           "MYORG-MY_ACCT myorg-my-acct.snowflakecomputing.com",
		"xy12345.east-us-2.azure": "XY12345 xy12345.east-us-2.azure.snowflakecomputing.com",
		"myorg-acct.privatelink":  "MYORG-ACCT myorg-acct.privatelink.snowflakecomputing.com",
		"acct-group.global":       "ACCT acct-group.global.snowflakecomputing.com",
		"https://MyOrg-Acct.snowflakecomputing.com/console#/":    "MYORG-ACCT myorg-acct.snowflakecomputing.com",
		"xy12345.eu-west-1.snowflakecomputing.com:443":           "XY12345 xy12345.eu-west-1.snowflakecomputing.com",
		"https://myorg-acct.snowflakecomputing.cn":               "MYORG-ACCT myorg-acct.snowflakecomputing.cn",
		"https://app.snowflake.com/myorg/my_acct/#/homepage":     "MYORG-MY_ACCT myorg-my-acct.snowflakecomputing.com",
		"https://app.snowflake.com/east-us-2.azure/xy12345/work": "XY12345 xy12345.east-us-2.azure.snowflakecomputing.com",

		"xy12345.us-west-2": "XY12345 xy12345.snowflakecomputing.com",
		"https://app.snowflake.com/us-west-2/xy12345/#/data":         "XY12345 xy12345.snowflakecomputing.com",
		"xy12345.us-west-2.privatelink":                              "XY12345 xy12345.us-west-2.privatelink.snowflakecomputing.com",
		"xy12345.us-east-1.aws":                                      "XY12345 xy12345.us-east-1.snowflakecomputing.com",
		"xy12345.us-east-2":                                          "XY12345 xy12345.us-east-2.aws.snowflakecomputing.com",
		"xy12345.us-central1.gcp":                                    "XY12345 xy12345.us-central1.gcp.snowflakecomputing.com",
		"jdbc:snowflake://myorg-acct.snowflakecomputing.com/?db=D":   "MYORG-ACCT myorg-acct.snowflakecomputing.com",
		"https://app.snowflake.cn/myorg/acct":                        "MYORG-ACCT myorg-acct.snowflakecomputing.cn",
		"https://app-myorg-acct.privatelink.snowflakecomputing.com/": "MYORG-ACCT myorg-acct.privatelink.snowflakecomputing.com",
	} {
		// The wizard's shorter spelling must mean the same.
		for _, text := range []string{text, must(parseInput("snowflake_connection.account", text))[0].value.(string)} {
			if a, err := parseAccount(text); err != nil || a.ID+" "+a.URL.Host != want || a.URL.Scheme != "https" {
				t.Errorf("%s: %+v, %v", text, a, err)
			}
		}
	}
	for _, text := range []string{
		"XY12345.AWS_US_WEST_2", "AZURE_WESTEUROPE.XY12345", "app.snowflake.com", "https://app.eu-west-1.privatelink.snowflakecomputing.com",
	} {
		if _, err := parseAccount(text); err == nil || !strings.Contains(err.Error(), "SELECT CURRENT_ORGANIZATION_NAME()") {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{"myorg.acct", "evil.com/x", "a@b", "https://evil.com/.snowflakecomputing.com", ""} {
		if a, err := parseAccount(text); err == nil {
			t.Errorf("%s became %+v", text, a)
		}
	}
}

func TestIdentifiers(t *testing.T) {
	for id, want := range map[Identifier]string{
		`orders`: `ORDERS "ORDERS"`, `"Orders"`: `Orders "Orders"`, `ORDER`: `ORDER "ORDER"`, `"a;b'c""d"`: `a;b'c"d "a;b'c""d"`,
	} {
		if got := id.Stored() + " " + id.SQL(); got != want || checkIdentifier(string(id)) != nil {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
	for _, text := range []string{`a;b`, `a'b`, `"a"b"`, `""`, `--`, "\"a\nb\"", strings.Repeat("a", 256)} {
		if checkIdentifier(text) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzANameNeverLeavesItsQuotes(f *testing.F) {
	f.Add(`"a""; drop table t; --"`)
	f.Fuzz(func(t *testing.T, text string) {
		sql := Identifier(text).SQL()
		if inside := sql[1 : len(sql)-1]; strings.Contains(strings.ReplaceAll(inside, `""`, ""), `"`) || Identifier(sql).Stored() != Identifier(text).Stored() {
			t.Errorf("%s became %s", text, sql)
		}
	})
}

func TestKeys(t *testing.T) {
	options := folder(t, "text", "hello")
	path := func(name string) string { return filepath.Join(options.Dir, name) }
	must(0, NewKey(path("my key.p8"), "right"))
	connection := &Connection{User: "o'user", PrivateKeyFile: path("my key.p8"), PrivateKeyPassword: "right"}
	key, statement := must(connection.PrivateKey()), must(connection.KeyStatement())
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&key.PublicKey))})
	_ = os.WriteFile(path("public"), public, 0o600)
	_ = os.WriteFile(path("pkcs1"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600)
	if !strings.HasPrefix(statement, `ALTER USER "O'USER" SET RSA_PUBLIC_KEY = '`+strings.Split(string(public), "\n")[1]) {
		t.Error(statement)
	}
	if NewKey(path("my key.p8"), "") == nil {
		t.Error("a key was overwritten")
	}

	for _, c := range []struct{ file, password, want string }{
		{"my key.p8", "", "SNOWFLAKE_PRIVATE_KEY_FILE: …is encrypted; set SNOWFLAKE_PRIVATE_KEY_PASSWORD"},
		{"my key.p8", "wrong", "SNOWFLAKE_PRIVATE_KEY_PASSWORD: the password is wrong"},
		{"public", "", "holds a public key"},
		{"text", "", "is not a PEM file"},
		{"none", "", "does not exist"},
		{"file://" + strings.ReplaceAll(filepath.ToSlash(path("my key.p8")), " ", "%20"), "right", "<nil>"},
		{"pkcs1", "unneeded", "<nil>"},
	} {
		options.Environ = []string{
			"SNOWFLAKE_ACCOUNT=a", "SNOWFLAKE_USER=u", "SNOWFLAKE_WAREHOUSE=w", "SNOWFLAKE_PRIVATE_KEY_FILE=" + c.file, "SNOWFLAKE_PRIVATE_KEY_PASSWORD=" + c.password,
		}
		_, err := Load(options)
		wantLines(t, err, options, c.want)
	}
	if got := localPath("", "file:///C:/keys/k.p8"); filepath.ToSlash(got) != "C:/keys/k.p8" {
		t.Error(got)
	}
}
