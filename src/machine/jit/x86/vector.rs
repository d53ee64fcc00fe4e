//! Selects the instructions of vector nodes. Each table gives the AVX2 code and then the AVX-512 one.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, K1};

use super::allocator::Home;
use super::assembler::{Address, Operand, encode};
use super::emitter::{Emitter, encode_rounding, pick, to_scalar_register, to_vector_register};
use crate::machine::jit::graph::Width::{Dword, Qword};
use crate::machine::jit::graph::{Conversion, Float, Id, Integer, Primitive, Width};

type Codes = [Code; 2];

#[rustfmt::skip]
fn get_integer_codes(operation: Integer, width: Width) -> Codes {
    match (operation, width) {
        (Integer::Add, Dword) => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Add, Qword) => [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64],
        (Integer::Subtract, Dword) => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Subtract, Qword) => [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
        (Integer::Multiply, Dword) => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        (Integer::MultiplyEven, _) => [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64],
        (Integer::SubtractWords, _) => [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
        (Integer::MultiplyAddWords, _) => [VEX_Vpmaddwd_ymm_ymm_ymmm256, EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512],
        (Integer::And, _) => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        (Integer::AndNot, _) => [VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Or, _) => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        (Integer::Xor, _) => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        (Integer::ShiftLeft, Dword) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        (Integer::ShiftLeft, Qword) => [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
        (Integer::ShiftRight, Dword) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        (Integer::ShiftRight, Qword) => [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
        (Integer::ShiftRightSigned, Dword) => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Equal, Dword) => [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32],
        (Integer::GreaterSigned, Dword) => [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32],
        (Integer::Minimum { signed: true }, Dword) => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Minimum { signed: false }, Dword) => [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32],
        (Integer::Maximum { signed: true }, Dword) => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        (Integer::Maximum { signed: false }, Dword) => [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32],
        _ => unreachable!("the graph expands {operation:?} of qwords"),
    }
}

#[rustfmt::skip]
fn get_float_codes(operation: Float, width: Width) -> Codes {
    match (operation, width) {
        (Float::Add, Dword) => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        (Float::Add, Qword) => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        (Float::Subtract, Dword) => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        (Float::Subtract, Qword) => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        (Float::Multiply, Dword) => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        (Float::Multiply, Qword) => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        (Float::Divide, Dword) => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        (Float::Divide, Qword) => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        (Float::SquareRoot, Dword) => [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
        (Float::SquareRoot, Qword) => [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
        (Float::MultiplyAdd, Dword) => [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        (Float::MultiplyAdd, Qword) => [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        (Float::Minimum, Dword) => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
        (Float::Minimum, Qword) => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Float::Maximum, Dword) => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
        (Float::Maximum, Qword) => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Float::Compare(_), Dword) => [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
        (Float::Compare(_), Qword) => [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
        (Float::ToIntegral(_), Dword) => [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
        (Float::ToIntegral(_), Qword) => [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
    }
}

/// Also by how much the result and the source are narrower than a vector.
#[rustfmt::skip]
fn get_conversion_codes(conversion: Conversion) -> (Codes, [usize; 2]) {
    match conversion {
        Conversion::ByteToDword => ([VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128], [1, 4]),
        Conversion::WordToDword => ([VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256], [1, 2]),
        Conversion::DwordToSingle => ([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], [1, 1]),
        Conversion::SingleToDword => ([VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae], [1, 1]),
        Conversion::HalfToSingle => ([VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae], [1, 2]),
        Conversion::SingleToHalf(_) => ([VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae], [2, 1]),
        Conversion::SingleToDouble => ([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae], [1, 2]),
        Conversion::DoubleToSingle => ([VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er], [2, 1]),
    }
}

#[rustfmt::skip]
fn get_shuffle_codes(primitive: Primitive) -> Codes {
    match primitive {
        Primitive::Permute => [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32],
        Primitive::ShuffleBytes => [VEX_Vpshufb_ymm_ymm_ymmm256, EVEX_Vpshufb_zmm_k1z_zmm_zmmm512],
        Primitive::ShuffleDwords(_) => [VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8],
        Primitive::InterleaveLow => [VEX_Vpunpckldq_ymm_ymm_ymmm256, EVEX_Vpunpckldq_zmm_k1z_zmm_zmmm512b32],
        Primitive::InterleaveHigh => [VEX_Vpunpckhdq_ymm_ymm_ymmm256, EVEX_Vpunpckhdq_zmm_k1z_zmm_zmmm512b32],
        Primitive::Concatenate => [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8],
        Primitive::Broadcast(Dword) | Primitive::LoadBroadcast { width: Dword, .. } => {
            [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32]
        }
        Primitive::Broadcast(Qword) | Primitive::LoadBroadcast { width: Qword, .. } => {
            [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64]
        }
        _ => unreachable!("{primitive:?} is no vector node"),
    }
}

/// The predicate of `vcmpps` for each set of the outcomes less, equal, greater and unordered.
const PREDICATES: [u8; 16] = [
    0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f,
];

impl Emitter<'_> {
    fn to_register(&self, number: u8) -> Register {
        to_vector_register(number, self.graph.vector_bytes())
    }

    fn use_vector(&mut self, id: Id) -> Register {
        let number = self.use_register(id);
        self.to_register(number)
    }

    pub fn emit_vector(&mut self, primitive: Primitive, arguments: &[Id]) {
        if let Primitive::Float(_, _, Some(rounding)) | Primitive::Convert(_, Some(rounding)) =
            primitive
        {
            self.set_rounding(rounding);
        }
        let bytes = self.graph.vector_bytes();
        match (primitive, arguments) {
            (
                Primitive::Integer(operation @ (Integer::Equal | Integer::GreaterSigned), width),
                _,
            ) => {
                self.emit_vector_comparison(
                    get_integer_codes(operation, width),
                    width,
                    arguments,
                    None,
                );
            }
            (Primitive::Float(operation @ Float::Compare(outcomes), width, _), _) => {
                let predicate = Some(PREDICATES[outcomes as usize]);
                self.emit_vector_comparison(
                    get_float_codes(operation, width),
                    width,
                    arguments,
                    predicate,
                );
            }
            (Primitive::Float(Float::MultiplyAdd, width, _), &[a, b, c]) => {
                self.emit_multiply_add(width, a, b, c)
            }
            (Primitive::Integer(operation, width), &[a, b]) => {
                let commutes = matches!(
                    operation,
                    Integer::Add | Integer::Multiply | Integer::And | Integer::Or | Integer::Xor
                );
                let arguments = if commutes { self.order_operands(a, b) } else { [a, b] };
                self.emit_plain(get_integer_codes(operation, width), &arguments, [1, 1], None);
            }
            (Primitive::Float(operation @ (Float::Add | Float::Multiply), width, _), &[a, b]) => {
                self.emit_plain(
                    get_float_codes(operation, width),
                    &self.order_operands(a, b),
                    [1, 1],
                    None,
                );
            }
            (Primitive::Float(operation, width, _), _) => {
                let mode = if let Float::ToIntegral(rounding) = operation {
                    Some(encode_rounding(rounding))
                } else {
                    None
                };
                self.emit_plain(get_float_codes(operation, width), arguments, [1, 1], mode);
            }
            (Primitive::Convert(conversion, _), &[source]) => {
                let (codes, ratios) = get_conversion_codes(conversion);
                let mode = if let Conversion::SingleToHalf(rounding) = conversion {
                    Some(encode_rounding(rounding))
                } else {
                    None
                };
                if mode.is_some() {
                    self.use_register(source);
                }
                self.emit_plain(codes, arguments, ratios, mode);
            }
            (Primitive::Select, &[mask, ones, zeros]) => self.emit_select(mask, ones, zeros),
            (Primitive::LoadVector { offset, bytes }, &[base]) => {
                let (address, result) = (self.use_address(base, offset), self.define(&[]));
                self.emit_load(true, result, address, bytes);
            }
            (Primitive::Store { offset, bytes }, &[base, value]) => {
                let (address, value) = (self.use_address(base, offset), self.use_register(value));
                self.emit_store(true, address, value, bytes);
            }
            (Primitive::LoadBroadcast { offset, .. }, &[base]) => {
                let (address, result) = (self.use_address(base, offset), self.define(&[]));
                encode!(
                    self.assembler,
                    self.select_code(get_shuffle_codes(primitive)),
                    self.to_register(result),
                    address
                );
            }
            (Primitive::Broadcast(_), &[scalar]) => {
                let (scalar, result) =
                    (to_scalar_register(self.use_register(scalar), 8), self.define(&[]));
                let low = to_vector_register(result, 16);
                encode!(
                    self.assembler,
                    self.select_code([VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64]),
                    low,
                    scalar
                );
                encode!(
                    self.assembler,
                    self.select_code(get_shuffle_codes(primitive)),
                    self.to_register(result),
                    low
                );
            }
            (Primitive::Gather { offset, scale }, &[base, indices, mask]) => {
                let address =
                    self.use_address(base, offset).with_index(self.use_vector(indices), scale);
                self.emit_gather(address, mask);
            }
            (Primitive::Extract(lane), &[vector]) => self.emit_extract(vector, lane, bytes as u8),
            (Primitive::SignBits, &[mask]) => {
                let (mask, result) =
                    (self.use_vector(mask), to_scalar_register(self.define(&[]), 4));
                if self.is_avx512() {
                    encode!(self.assembler, EVEX_Vpmovd2m_kr_zmm, K1, mask);
                    encode!(self.assembler, VEX_Kmovw_r32_kr, result, K1);
                } else {
                    encode!(self.assembler, VEX_Vmovmskps_r32_ymm, result, mask);
                }
            }
            (Primitive::ExitIfNonzero(exit), &[value]) => {
                let value = self.use_vector(value);
                if self.is_avx512() {
                    encode!(self.assembler, EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, K1, value, value);
                    encode!(self.assembler, VEX_Kortestw_kr_kr, K1, K1);
                } else {
                    encode!(self.assembler, VEX_Vptest_ymm_ymmm256, value, value);
                }
                self.emit_exit_if(Jne_rel32_64, exit);
            }
            (Primitive::ShuffleDwords(selector), _) => {
                self.emit_plain(get_shuffle_codes(primitive), arguments, [1, 1], Some(selector))
            }
            (Primitive::Concatenate, _) => {
                self.emit_plain(get_shuffle_codes(primitive), arguments, [1, 2], Some(1))
            }
            _ => self.emit_plain(get_shuffle_codes(primitive), arguments, [1, 1], None),
        }
    }

    /// The operands of an operation that commutes, with one that is only in memory last.
    fn order_operands(&self, a: Id, b: Id) -> [Id; 2] {
        if self.allocator.get_register(a).is_none() && self.allocator.get_register(b).is_some() {
            [b, a]
        } else {
            [a, b]
        }
    }

    /// The operands after the result: registers, but for the last argument, which may be in memory
    /// and is narrower than a vector by `ratio`.
    fn use_sources(
        &mut self,
        arguments: &[Id],
        ratio: usize,
        immediate: Option<u8>,
    ) -> arrayvec::ArrayVec<Operand, 4> {
        let (&last, rest) = arguments.split_last().expect("the node has an argument");
        let mut operands = arrayvec::ArrayVec::from_iter([Operand::Byte(0)]);
        rest.iter().for_each(|&id| operands.push(self.use_vector(id).into()));
        operands.push(self.use_operand(last, (self.graph.vector_bytes() / ratio) as u8));
        operands.extend(immediate.map(Operand::Byte));
        operands
    }

    fn emit_plain(
        &mut self,
        codes: Codes,
        arguments: &[Id],
        ratios: [usize; 2],
        immediate: Option<u8>,
    ) {
        let mut operands = self.use_sources(arguments, ratios[1], immediate);
        operands[0] =
            to_vector_register(self.define(arguments), self.graph.vector_bytes() / ratios[0])
                .into();
        self.assembler.encode(self.select_code(codes), &operands);
    }

    /// AVX-512 compares into a mask register, which is then expanded to a vector.
    fn emit_vector_comparison(
        &mut self,
        codes: Codes,
        width: Width,
        arguments: &[Id],
        predicate: Option<u8>,
    ) {
        if !self.is_avx512() {
            return self.emit_plain(codes, arguments, [1, 1], predicate);
        }
        let mut operands = self.use_sources(arguments, 1, predicate);
        operands[0] = K1.into();
        self.assembler.encode(codes[1], &operands);
        let result = self.define(arguments);
        encode!(
            self.assembler,
            pick(width, [EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr]),
            self.to_register(result),
            K1
        );
    }

    /// `a + b * c`, in the register of whichever operand is not needed again.
    fn emit_multiply_add(&mut self, width: Width, a: Id, b: Id, c: Id) {
        let is_free =
            |id| self.allocator.is_last_use(id) && self.allocator.get_register(id).is_some();
        let (codes, overwritten, others) = match [(b, c), (c, b)]
            .into_iter()
            .find(|pair| is_free(pair.0))
        {
            Some((factor, other)) if !is_free(a) => {
                let single =
                    [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er];
                let double =
                    [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er];
                (pick(width, [single, double]), factor, [other, a])
            }
            _ => (get_float_codes(Float::MultiplyAdd, width), a, self.order_operands(b, c)),
        };
        self.emit_destructive(self.select_code(codes), overwritten, &others, None);
    }

    fn emit_destructive(
        &mut self,
        code: Code,
        overwritten: Id,
        others: &[Id],
        immediate: Option<u8>,
    ) {
        let mut operands = self.use_sources(others, 1, immediate);
        let result = self.define_as_copy(overwritten);
        operands[0] = self.to_register(result).into();
        self.assembler.encode(code, &operands);
    }

    fn emit_select(&mut self, mask: Id, ones: Id, zeros: Id) {
        if self.is_avx512() {
            const SELECT: u8 = 0xca;
            return self.emit_destructive(
                EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8,
                mask,
                &[ones, zeros],
                Some(SELECT),
            );
        } else if let (Primitive::VectorConstant(index), _) = self.graph.get_node(mask) {
            let lanes = self.graph.vector_constants[index as usize][..8].iter();
            let bits = lanes.rfold(0, |bits, &lane| bits << 1 | u8::from(lane != 0));
            return self.emit_plain(
                [VEX_Vpblendd_ymm_ymm_ymmm256_imm8; 2],
                &[zeros, ones],
                [1, 1],
                Some(bits),
            );
        }
        let mask_register = self.use_vector(mask);
        let mut operands = self.use_sources(&[zeros, ones], 1, None);
        let result = self.define(&[mask, ones, zeros]);
        operands[0] = self.to_register(result).into();
        operands.push(mask_register.into());
        self.assembler.encode(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &operands);
    }

    fn emit_gather(&mut self, address: Address, mask: Id) {
        // The instruction clears its mask.
        let (copy, result) = (self.allocate_temporary(true), self.define(&[]));
        self.emit_copy(copy, mask);
        let (copy, low, result) =
            (self.to_register(copy), to_vector_register(result, 16), self.to_register(result));
        encode!(
            self.assembler,
            self.select_code([VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32]),
            low,
            low,
            low
        );
        if self.is_avx512() {
            encode!(self.assembler, EVEX_Vpmovd2m_kr_zmm, K1, copy);
            encode!(
                self.assembler,
                EVEX_Vpgatherdd_zmm_k1_vm32z,
                result,
                address,
                Operand::Mask(K1)
            );
        } else {
            encode!(self.assembler, VEX_Vpgatherdd_ymm_vm32y_ymm, result, address, copy);
        }
    }

    fn emit_extract(&mut self, vector: Id, lane: u8, vector_bytes: u8) {
        let result = self.define(&[]);
        let stored = match (self.allocator.get_home(vector), self.allocator.get_register(vector)) {
            (_, Some(number)) if lane == 0 => {
                return encode!(
                    self.assembler,
                    self.select_code([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm]),
                    to_scalar_register(result, 4),
                    to_vector_register(number, 16)
                );
            }
            (Some(Home::Memory { address, .. }), _) => address,
            _ => {
                let (number, slot) =
                    (self.use_register(vector), self.allocator.create_slot(vector));
                self.emit_store(true, slot, number, vector_bytes);
                slot
            }
        };
        let displacement = stored.displacement + 4 * i32::from(lane);
        self.emit_load(false, result, Address { displacement, ..stored }, 4);
    }
}
