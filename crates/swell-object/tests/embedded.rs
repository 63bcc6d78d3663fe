//! Finding and unpacking device code.

use object::write::Object as HostObject;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use swell_isa::Target;
use swell_object::{Bundle, BundleError, find_device_code, may_hold_device_code, offload_bundle};

const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

fn plain(content: &str) -> Vec<u8> {
    offload_bundle(&[(Target::from_name("gfx1100").unwrap(), content.into())])
}

fn compressed(content: &str, version: u16, method: u16) -> Vec<u8> {
    let plain = plain(content);
    let packed = match method {
        ZLIB => miniz_oxide::deflate::compress_to_vec_zlib(&plain, 6),
        _ => compress_to_vec(&plain[..], CompressionLevel::Fastest),
    };
    let width = if version == 3 { 8 } else { 4 };
    let mut out = [&b"CCOB"[..], &version.to_le_bytes(), &method.to_le_bytes()].concat();
    if version > 1 {
        out.extend(&(16 + 2 * width + packed.len()).to_le_bytes()[..width]);
    }
    out.extend(&plain.len().to_le_bytes()[..width]);
    [out, vec![0xaa; 8], packed].concat()
}

fn host(section: &str, content: &[u8]) -> Vec<u8> {
    let mut object = HostObject::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let section = object.add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData);
    object.append_section_data(section, content, 8);
    object.write().unwrap()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut out = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        out.extend(
            format!("{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", format!("{name}/"), 0, 0, 0, 644, bytes.len())
                .bytes(),
        );
        out.extend(*bytes);
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    out
}

fn found(bytes: &[u8]) -> Result<Vec<String>, String> {
    let mut all = Vec::new();
    find_device_code(bytes, &mut |code| {
        all.push(format!("{} {}", code.member.unwrap_or("-"), String::from_utf8_lossy(code.bytes)));
        Ok(())
    })?;
    Ok(all)
}

#[test]
fn bundles_of_every_version_and_method_follow_each_other_in_a_section() {
    let (mut section, mut expected) = (plain("plain"), vec!["- plain".to_string()]);
    for version in 1..=3 {
        for method in [ZLIB, ZSTD] {
            section.extend(compressed(&format!("{version}.{method}"), version, method));
            section.extend(vec![0; usize::from(method)]);
            expected.push(format!("- {version}.{method}"));
        }
    }
    assert_eq!(found(&host(".hip_fatbin", &section)), Ok(expected));
}

#[test]
fn an_archive_names_the_members_with_device_code() {
    let (with, without) = (host(".hip_fatbin", &plain("code")), host(".rodata", &plain("data")));
    let library = archive(&[("a.o", &without), ("notes", b"text"), ("b.o", &with)]);
    assert!(may_hold_device_code(&library));
    assert_eq!(found(&library).unwrap(), ["b.o code"]);
    assert!(!may_hold_device_code(&archive(&[("a.bc", b"BC\xc0\xde")])));
}

#[test]
fn a_bundle_says_how_many_bytes_it_needs() {
    for bytes in [plain("code"), compressed("code", 2, ZSTD), compressed("code", 3, ZLIB)] {
        let mut known = 4;
        while let Err(BundleError::Truncated { needed_bytes }) = Bundle::read(&bytes[..known]) {
            known = needed_bytes;
        }
        assert_eq!(Bundle::read(&bytes[..known]).unwrap().size_bytes, bytes.len());
    }
}

#[test]
fn what_cannot_be_unpacked_is_refused_with_the_cause() {
    let error = |bytes: &[u8]| Bundle::read(bytes).unwrap_err();
    assert_eq!(error(&compressed("", 4, ZSTD)), BundleError::Version(4));
    assert_eq!(error(&compressed("", 3, 2)), BundleError::Method(2));
    let mut huge = compressed("", 3, ZSTD);
    huge[16..24].copy_from_slice(&(1u64 << 40).to_le_bytes());
    assert_eq!(error(&huge), BundleError::TooLarge { unpacked_bytes: 1 << 40 });
}

#[test]
fn damage_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    for bytes in [plain("code"), compressed("code", 1, ZSTD), compressed("code", 2, ZLIB)] {
        for _ in 0..300 {
            let mut damaged = bytes.clone();
            damaged[random.usize(..bytes.len().min(160))] ^= 1 << random.u8(..4);
            _ = found(&damaged);
        }
        assert!(found(&bytes[..bytes.len() - 1]).is_err());
    }
}
