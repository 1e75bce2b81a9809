package config

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

const minKeyBits = 2048

// errKeyPassword marks the errors that are corrected in private_key_password, not in the file.
type errKeyPassword struct{ error }

// PrivateKey reads the connection's key. It is nil if the connection uses a token.
//
// Deprecated: This is for evsnow's own use; to try a login, call ops.ProbeSnowflake.
func (c *Connection) PrivateKey() (*rsa.PrivateKey, error) {
	path, password := c.PrivateKeyFile, c.PrivateKeyPassword
	if c.passwordFile != "" {
		text, err := readSecret(c.passwordFile)
		if err != nil {
			return nil, err
		}
		password = Secret(text)
	}
	switch {
	case path == "" && c.PrivateKeyText == "":
		return nil, nil
	case path == "":
		return parseKey(keyBlock(string(c.PrivateKeyText)), "the key", "KEY_FILE", password)
	}
	file, err := readText(path)
	block := keyBlock(file.text)
	if block == nil && len(file.stored) <= maxFileBytes {
		block = derBlock(file.stored)
	}
	if err != nil && block == nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return parseKey(block, path, path, password)
}

// armor matches the lines around a PEM block, also where its line breaks have become spaces or \n.
var armor = regexp.MustCompile(`-----[A-Z ]+-----|\\[rn]|\s`)

// keyBlock returns the first private key in a text, or else its last block, or nil. The text is PEM, or only its base64.
func keyBlock(text string) (found *pem.Block) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if found = block; strings.HasSuffix(block.Type, "PRIVATE KEY") {
			break
		}
	}
	if der, err := base64.StdEncoding.DecodeString(armor.ReplaceAllString(text, "")); found == nil && err == nil {
		return derBlock(der)
	}
	return found
}

// derBlock tells the kinds of key file apart by the types of their first two members. It returns nil for anything else.
func derBlock(der []byte) *pem.Block {
	var members []asn1.RawValue
	if _, err := asn1.Unmarshal(der, &members); err != nil || len(members) < 2 {
		return nil
	}
	kind, known := map[[2]int]string{
		{asn1.TagInteger, asn1.TagSequence}: "PRIVATE KEY", {asn1.TagInteger, asn1.TagInteger}: "RSA PRIVATE KEY",
		{asn1.TagSequence, asn1.TagOctetString}: "ENCRYPTED PRIVATE KEY", {asn1.TagInteger, asn1.TagOctetString}: "EC PRIVATE KEY",
		{asn1.TagSequence, asn1.TagBitString}: "PUBLIC KEY", {asn1.TagSequence, asn1.TagSequence}: "CERTIFICATE",
	}[[2]int{members[0].Tag, members[1].Tag}]
	if !known {
		return nil
	}
	if kind == "PRIVATE KEY" && bytes.Equal(members[0].Bytes, []byte{3}) {
		kind = "PKCS12" // Its version is 3, and a key's is 0.
	}
	return &pem.Block{Type: kind, Bytes: der}
}

// parseKey calls the key name in its errors, and file in the commands that they advise.
func parseKey(block *pem.Block, name, file string, password Secret) (_ *rsa.PrivateKey, err error) {
	convert := fmt.Sprintf("convert it with: openssl pkcs8 -topk8 -v2 aes-256-cbc -in %s -out rsa_key.p8", file)
	var key any
	switch {
	case block == nil:
		return nil, fmt.Errorf("%s is not a PEM file, nor a key in base64; "+
			"a key begins with -----BEGIN PRIVATE KEY----- or -----BEGIN ENCRYPTED PRIVATE KEY-----", name)
	case strings.Contains(block.Type, "PUBLIC KEY") || block.Type == "CERTIFICATE":
		return nil, fmt.Errorf("%s holds a public key; give the private key, whose file usually ends in .p8", name)
	case block.Type == "PKCS12":
		return nil, fmt.Errorf("%s is a PKCS#12 bundle; take its key out with: openssl pkcs12 -nocerts -in %s -out rsa_key.p8", name, file)
	case block.Type == "OPENSSH PRIVATE KEY":
		return nil, fmt.Errorf("%s is in OpenSSH's format; convert a copy of it with: ssh-keygen -p -m PKCS8 -f %s", name, file)
	case block.Type == "ENCRYPTED PRIVATE KEY" && password == "":
		return nil, errKeyPassword{fmt.Errorf("%s is encrypted; set SNOWFLAKE_PRIVATE_KEY_PASSWORD in .env", name)}
	case block.Type == "ENCRYPTED PRIVATE KEY":
		key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if isUnsupportedEncryption(err) {
			return nil, fmt.Errorf("%s is encrypted in a way that cannot be read here; %s", name, convert)
		}
		if err != nil {
			return nil, errKeyPassword{fmt.Errorf("the password is wrong for %s; correct SNOWFLAKE_PRIVATE_KEY_PASSWORD", name)}
		}
	case block.Type == "PRIVATE KEY":
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "RSA PRIVATE KEY" && len(block.Headers) == 0:
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type != "EC PRIVATE KEY":
		return nil, fmt.Errorf("%s is not a PKCS#8 key; %s", name, convert)
	}
	private, isRSA := key.(*rsa.PrivateKey)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is damaged; copy it again, or make a new key pair", name)
	case !isRSA || private.N.BitLen() < minKeyBits:
		return nil, fmt.Errorf("%s is not an RSA key of %d bits or more, which Snowflake needs; make a new key pair", name, minKeyBits)
	}
	return private, nil
}

// isUnsupportedEncryption matches text, because pkcs8 has no typed errors. It says "unsupported ..." or "only ... supported".
func isUnsupportedEncryption(err error) bool {
	return err != nil && strings.Contains(err.Error(), "supported")
}

// NewKey writes a private key to a file that must not exist yet, encrypted unless password is empty.
func NewKey(path string, password Secret) error {
	key, err := rsa.GenerateKey(rand.Reader, minKeyBits)
	if err != nil {
		return err
	}
	block := &pem.Block{Type: "PRIVATE KEY"}
	if password != "" {
		block.Type = "ENCRYPTED PRIVATE KEY"
	}
	block.Bytes, err = pkcs8.MarshalPrivateKey(key, []byte(password), nil)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, block), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// KeyStatement returns the statement that gives the connection's user its public key.
func (c *Connection) KeyStatement() (string, error) {
	key, err := c.PrivateKey()
	if key == nil {
		return "", cmp.Or(err, errors.New("the connection has no private key"))
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	return fmt.Sprintf("ALTER USER %s SET RSA_PUBLIC_KEY = '%s';", Identifier(c.User).SQL(), base64.StdEncoding.EncodeToString(public)), err
}
