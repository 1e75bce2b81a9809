package snow

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/google/uuid"
)

// A StageStore is a bucket that holds the internal stages, as on an account in AWS. The driver encrypts each file before it uploads it.
type StageStore struct {
	// Host is reached over HTTPS.
	Host, Bucket, KeyID, Secret string
	// Get returns an object with its user metadata.
	Get    func(key string) (body []byte, metadata map[string]string, err error)
	Remove func(key string)
}

// A storeUpload is an object in the store.
type storeUpload struct {
	store     *StageStore
	key       string
	masterKey []byte
}

// instruct tells the driver where to put a file, and with which key to encrypt it.
func (s *StageStore) instruct(instructions map[string]any, stageID, folder, file string) upload {
	masterKey := sha256.Sum256([]byte(stageID))
	instructions["stageInfo"] = map[string]any{
		"locationType": "S3", "location": s.Bucket + "/" + folder, "region": "us-east-1", "endPoint": s.Host, "isClientSideEncrypted": true,
		"creds": map[string]string{"AWS_KEY_ID": s.KeyID, "AWS_SECRET_KEY": s.Secret},
	}
	instructions["encryptionMaterial"] = map[string]any{"queryStageMasterKey": masterKey[:], "queryId": uuid.NewString(), "smkId": 1}
	return storeUpload{s, folder + file, masterKey[:]}
}

// finished decrypts the object: its own key with the stage's in ECB mode, and then its body in CBC mode.
// One that is not encrypted so gives bytes that no load can read.
func (u storeUpload) finished() ([]byte, bool) {
	body, metadata, err := u.store.Get(u.key)
	if err != nil {
		return nil, false
	}
	fileKey, _ := base64.StdEncoding.DecodeString(metadata["x-amz-key"])
	iv, _ := base64.StdEncoding.DecodeString(metadata["x-amz-iv"])
	master, _ := aes.NewCipher(u.masterKey) // Its length is right.
	if len(fileKey)%aes.BlockSize != 0 || len(body)%aes.BlockSize != 0 || len(iv) != aes.BlockSize {
		return nil, true
	}
	for block := range slices.Chunk(fileKey, aes.BlockSize) {
		master.Decrypt(block, block)
	}
	file, err := aes.NewCipher(unpadded(fileKey))
	if err != nil {
		return nil, true
	}
	cipher.NewCBCDecrypter(file, iv).CryptBlocks(body, body)
	return unpadded(body), true
}

func (storeUpload) cleanUp() error { return nil }

// unpadded removes the padding of PKCS #7.
func unpadded(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	return data[:max(len(data)-int(data[len(data)-1]), 0)]
}
